"""How files start that are known, but never read as a model."""

from __future__ import annotations

import re

from .content import Content

# A pickle, and the packings of joblib: zlib, bzip2, xz, lzma and lz4. Gzip has been taken off.
PICKLE = re.compile(rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|BZh|\xfd7z|\x5d\0|\x04\x22")
PICKLE_SUFFIXES = (".joblib", ".pickle", ".pkl")  # only these tell the oldest pickles, which are text
CONVERT = "Have the program that wrote it write LIBSVM's format or ONNX"
# dlib writes no header, only whole numbers: a byte with a sign and a length, and then so many bytes.
DLIB_NUMBER = b"|".join(rb"[\x0%d\x8%d].{%d}" % (size, size, size) for size in range(1, 9))
REFUSED = {
    rb"PK": "a zip archive. A model saved by rtbe opens with rtbe.load",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it as UTF-8",
    rb"(?s)[^<]{0,9}<.*?<(\w+:)?PMML\b|[^<]{0,9}<(\w+:)?PMML\b": f"PMML, which rtbe does not read. {CONVERT}",
    rb"SVM-(?!light)\w+ Version": f"a model of the SVM-struct family, which rtbe does not read. {CONVERT}",
    rb"(RD[XA][23]\n)?[XA]\n(\0\0\0|[23]\n)": "a saved R object. In R, write it with e1071's write.svm",
    rb"MATLAB \d": f"a MATLAB file, which rtbe does not read. {CONVERT}",
    rb"\x89HDF": f"an HDF5 file, which rtbe does not read. {CONVERT}",
    rb"\xac\xed": f"a serialised Java object, such as Weka's, which rtbe does not read. {CONVERT}",
    rb"(?s)(?!\x08)(%b){4}" % DLIB_NUMBER: "saved by dlib, whose files do not say what kind of model they "
    "hold. Train it again with a program that writes LIBSVM's format or ONNX",
    rb"(?s)....ORTM": "in ONNX Runtime's own format. Use the .onnx file that it was made from",
}


def is_pickle(content: Content) -> bool:
    is_named = content.path.suffix.lower() in PICKLE_SUFFIXES and content.start[:1] in (b"(", b"c")
    return is_named or bool(PICKLE.match(content.start))


def refusal(content: Content) -> str | None:
    """What the file is, and what to do."""
    if is_pickle(content):
        return (
            "a pickle, or packed as one, and loading a pickle runs any code that it holds. If you trust it, "
            "load it and pass the estimator to rtbe.adapt"
        )
    return next((words for pattern, words in REFUSED.items() if re.match(pattern, content.start)), None)
