"""The manual as a site: `sphinx-build -W docs build/site`."""

import rtbe

project = html_title = "rtbe"
release = rtbe.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]

myst_heading_anchors = 3  # so that a link to a heading works both here and on GitHub
smartquotes_action = "D"  # only dashes, since "auto" in a docstring is Python
default_role = "py:obj"  # a name in single backticks links to its entry
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": "set_fit_request, set_predict_request, set_score_request",  # scikit-learn adds these
}
autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_custom_sections = [("Attributes", "params_style")]  # the usual form garbles "low, high : float"
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"
copybutton_exclude = ".gp, .go"  # prompts and output

html_theme = "furo"
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_show_copyright = html_copy_source = False


def skip_fields(app, what, name, member, skip, options):
    """A named tuple's fields are described under its Attributes."""
    return True if str(member.__doc__).startswith("Alias for field number") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_fields)
