"""The tags that opt a module out of the aspects and the formatter."""

def format_tags(engine):
    patterns = ["no_format", "no_fmt", "noformat", "nofmt", "no_{}_format", "no_{}_fmt", "no_{}fmt", "no{}fmt"]
    return [pattern.format(engine.name) for pattern in patterns]

def validate_tags(engine):
    patterns = ["no_validate", "no_validation", "novalidate", "novalidation", "no_{}_validate", "no_{}_validation", "no_{}validate", "no{}validate"]
    return [pattern.format(engine.name) for pattern in patterns]

def has_any(tags, wanted):
    return any([tag.lower().replace("-", "_") in wanted for tag in tags])
