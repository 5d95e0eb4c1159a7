"""Errors in the same form as the helpers': a cause, then what mends it."""

load(":keys.bzl", "label_text")

def stop(cause, remedy = None):
    """Fails with a message that stands apart from the trace that Bazel prints above it."""
    fail("\n\nerror: " + cause + ("\n  fix: " + remedy if remedy else "") + "\n")

def refuse(ctx, cause, remedy):
    """Fails the analysis of one target."""
    stop("{}: {}".format(label_text(ctx.label), cause), remedy)

def require(ctx, attribute, targets, providers, remedy):
    """Refuses a target that has none of `providers`. Bazel's own message would only name them."""
    for target in targets:
        if not any([provider in target for provider in providers]):
            refuse(ctx, "{} cannot take {}".format(attribute, label_text(target.label)), remedy)
