"""The attributes that turn one root module into one deployment of it."""

load(":infos.bzl", "BinaryInfo", "OutputInfo")
load(":keys.bzl", "key", "label_text")
load(":problems.bzl", "refuse", "require", "stop")

ENVIRONMENT_ATTRS = {
    "env": attr.string_dict(doc = "Variables for the engine. They are taken literally, and beat all others."),
    "workspace": attr.string(doc = "The engine's workspace. It beats `TF_WORKSPACE` in the environment."),
}

TEST_ENVIRONMENT_ATTRS = ENVIRONMENT_ATTRS | {
    "env_inherit": attr.string_list(doc = "Variables to take from the environment in which Bazel is called."),
}

SETTINGS_ATTRS = {
    "after": attr.label_list(doc = "Binaries that a stack runs before this one. It has no effect on a plan test, which is in no stack."),
    "backend_config": attr.string_dict(doc = "Settings that complete the backend block. They beat `backend_config_files`."),
    "backend_config_files": attr.label_list(doc = "Files of backend settings. A later one wins.", allow_files = True),
    "dependencies": attr.label_list(doc = "For a Terragrunt unit, the binaries whose outputs it reads. It implies `after`."),
    "env_from": attr.label(doc = "An executable that gets `plan` or `apply`, and prints a JSON object of variables for this root alone.", allow_files = True),
    "inputs": attr.string_dict(doc = "Values for the root's variables, of any type that JSON has."),
    "inputs_from": attr.string_keyed_label_dict(doc = "Variables whose values are other roots' outputs. It implies `after`."),
    "local_var_files": attr.string_list(doc = "Variable files by their paths in the workspace. They are read when it runs, never built or cached, and beat `var_files`."),
    "plan_checks": attr.label_list(doc = "Executables that get the path of the plan's JSON. One that fails vetoes the plan.", allow_files = True),
    "var_files": attr.label_list(doc = "Variable files. A later one wins, and all beat the module's own.", allow_files = True),
}

def encode_inputs(inputs):
    """Puts each input's value into JSON, because an attribute holds values of one type only."""
    if type(inputs) != "dict":
        stop("inputs is a {}".format(type(inputs)), "give a dict, and declare one target for each set of values")
    return {name: json.encode(value) for name, value in inputs.items()}

# buildifier: disable=unnamed-macro
def encode_reads(reads):
    """Spells each label in full. They stay text, because reads may go round in a cycle and dependencies may not."""
    if type(reads) != "list":
        stop("reads is a {}".format(type(reads)), "give a list of all the binaries that it can mean")
    return [label_text(native.package_relative_label(binary)) for binary in reads]

# buildifier: disable=unnamed-macro
def without_repeats(attributes):
    """Drops repeated labels, which Bazel refuses, from the lists that a `tf_binary` directive adds to.

    Args:
        attributes: A binary's attributes by name. A `select` cannot be looked into, and stays as it is.

    Returns:
        The attributes, with each label in its last place, because a later file wins.
    """
    result = dict(attributes)
    for name in ["backend_config_files", "plan_checks", "var_files"]:
        items = attributes.get(name)
        if type(items) == "list":
            labels = [native.package_relative_label(item) for item in items]
            result[name] = [item for index, item in enumerate(items) if labels[index] not in labels[index + 1:]]
    return result

def fixed_wave(wave):
    """Refuses a `select`. A stack finds the waves by a query, which cannot tell which branch a build takes."""
    if type(wave) != "int":
        stop("wave is a {}".format(type(wave)), "give a number")
    return wave

def environment(ctx):
    """The request's part for `ENVIRONMENT_ATTRS`.

    Args:
        ctx: The rule's context.

    Returns:
        A dict.
    """
    env, workspace = ctx.attr.env, ctx.attr.workspace
    env_inherit = getattr(ctx.attr, "env_inherit", [])
    for name in env.keys() + env_inherit:
        if name.startswith("RULES_TERRAFORM_"):
            refuse(ctx, "{} is the rules' own variable, not the engine's".format(name), "remove it, and set it where you call Bazel")
    if workspace and env.get("TF_WORKSPACE", workspace) != workspace:
        refuse(ctx, "workspace and env's TF_WORKSPACE disagree", "remove one of them")
    return {"env": env, "env_inherit": env_inherit, "workspace": workspace}

def inherited_environment(ctx):
    """The provider that makes Bazel pass `env_inherit` to a test."""
    return RunEnvironmentInfo(inherited_environment = ctx.attr.env_inherit)

def _executable(target):
    return target[DefaultInfo].files_to_run.executable

def _program(ctx, attribute, target, example):
    if not _executable(target):
        refuse(ctx, "{} cannot run {}".format(attribute, label_text(target.label)), "name an executable target, such as {}, or a script".format(example))
    return {"executable": key(_executable(target)), "label": label_text(target.label)}

def settings(ctx):
    """The request's part for `SETTINGS_ATTRS`.

    Args:
        ctx: The rule's context.

    Returns:
        A dict.
    """
    require(ctx, "after", ctx.attr.after, [BinaryInfo], "name the other root's binary target")
    require(ctx, "dependencies", ctx.attr.dependencies, [BinaryInfo], "name the other unit's binary target")
    require(ctx, "inputs_from", ctx.attr.inputs_from.values(), [OutputInfo], "name an output target, such as terraform_output(name = ..., binary = ...)")
    for name in ctx.attr.inputs_from:
        if name in ctx.attr.inputs:
            refuse(ctx, "both inputs and inputs_from set {}".format(repr(name)), "remove one of them")
    for path in ctx.attr.local_var_files:
        if not path or path.startswith(("/", ":", "@")) or ".." in path.split("/"):
            refuse(ctx, "local_var_files has {}, which is no path in the workspace".format(repr(path)), "write it from the workspace's top, as in secrets/prod.tfvars")
    return {
        "after": [binary[BinaryInfo].label for binary in ctx.attr.after + ctx.attr.dependencies],
        "backend_config": ctx.attr.backend_config,
        "backend_config_files": [key(file) for file in ctx.files.backend_config_files],
        "dependencies": [{"binary": binary[BinaryInfo].label, "executable": key(binary[DefaultInfo].files_to_run.executable)} for binary in ctx.attr.dependencies],
        "env_from": _program(ctx, "env_from", ctx.attr.env_from, "an sh_binary") if ctx.attr.env_from else None,
        "inputs": ctx.attr.inputs,
        "inputs_from": {name: output[OutputInfo].fields for name, output in ctx.attr.inputs_from.items()},
        "local_var_files": ctx.attr.local_var_files,
        "plan_checks": [_program(ctx, "plan_checks", check, "a terraform_policy") for check in ctx.attr.plan_checks],
        "var_files": [key(file) for file in ctx.files.var_files],
    }

def settings_files(ctx):
    return ctx.files.backend_config_files + ctx.files.var_files

def settings_runfiles(ctx):
    """All that `settings` names, including its programs and the binaries whose outputs it takes."""
    programs = ctx.attr.plan_checks + ([ctx.attr.env_from] if ctx.attr.env_from else [])
    others = [output[OutputInfo].runfiles for output in ctx.attr.inputs_from.values()] + [other[DefaultInfo].default_runfiles for other in programs + ctx.attr.dependencies]
    return ctx.runfiles(settings_files(ctx) + [_executable(program) for program in programs]).merge_all(others)
