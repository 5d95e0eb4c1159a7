"""Names that the helpers can use at run time. None holds an output path, so path mapping is safe."""

def key(file):
    """A file's name in runfiles."""
    return file.short_path[len("../"):] if file.short_path.startswith("../") else "_main/" + file.short_path

def package_key(label):
    """The key of a label's package directory."""
    return "/".join([part for part in [label.repo_name or "_main", label.package] if part])

def label_text(label):
    """A label as a user would type it."""
    return str(label) if label.repo_name else "//{}:{}".format(label.package, label.name)
