"""An adapted model as one C99 header. Users reach it through `AdaptedModel.export_c`.

The header is the model's constants (tables/, spelled by c_source.py), then the code in the .h.in files,
with the formulas.h that Python compiles too. It is plain C whose names start with model_ or MODEL_, which
the header's own name replaces.
"""
