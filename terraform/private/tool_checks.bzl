"""The rules that run some other program than the engine in a staged module."""

load(":engines.bzl", "TERRAFORM", "TOFU")
load(":fetch_scope.bzl", "fetch_only_modules")
load(":infos.bzl", "ModuleInfo", "TerraformModuleInfo")
load(":keys.bzl", "key", "label_text")
load(":launcher.bzl", "launcher")
load(":problems.bzl", "refuse")
load(":toolchains.bzl", "TARGET_HELPERS")
load(":tools.bzl", "ToolConfigInfo", "config_attr", "tool_attr")

_ATTRS = {
    "data": attr.label_list(doc = "More files to stage, each at its path in the workspace.", allow_files = True),
    "env": attr.string_dict(doc = "Variables for the program."),
    "target": attr.label(doc = "The module to work on.", providers = [ModuleInfo], cfg = fetch_only_modules, mandatory = True),
}

def _in_stage(ctx, kind, program, fields = {}, files = [], runfiles = []):
    """The DefaultInfo of a target that runs `program` in a stage with all modules, and no provider."""
    target = ctx.attr.target[0]
    module = target[ModuleInfo]
    data = ctx.files.data + getattr(ctx.files, "documents", [])

    # The engine's lock counts only where it lies beside the module's files.
    lock_name = "_main/{}/.terraform.lock.hcl".format(target[TerraformModuleInfo].directory).replace("//", "/")
    lock = module.root.lock if module.root.lock_name == lock_name else None
    stage = {
        "data": [key(file) for file in data],
        "env": ctx.attr.env,
        "label": label_text(ctx.label),
        "lock": key(lock) if lock else None,
        "manifest": key(module.manifest),
        "program": key(program),
    }
    files = files + data + [module.manifest, program] + ([lock] if lock else [])
    staged = ctx.runfiles(transitive_files = target[TerraformModuleInfo].files)
    return launcher(ctx, "check", {kind: fields | {"stage": stage}}, files, runfiles + [staged], suffix = ".check")

def _check_test_impl(ctx):
    program = ctx.attr.tool[DefaultInfo].files_to_run.executable
    if not program:
        refuse(ctx, "tool cannot run " + label_text(ctx.attr.tool.label), "name an executable target, or a script")
    return [
        _in_stage(ctx, "program", program, runfiles = [ctx.attr.tool[DefaultInfo].default_runfiles]),
        RunEnvironmentInfo(inherited_environment = ctx.attr.env_inherit),
    ]

def check_test_rule():
    return rule(
        doc = "Runs any program with `args` in the directory of a staged module, and fails if it does.",
        implementation = _check_test_impl,
        attrs = _ATTRS | {
            "env_inherit": attr.string_list(doc = "Variables to take from the environment in which Bazel is called."),
            "tool": attr.label(doc = "An executable target, or a script.", allow_files = True, mandatory = True),
        },
        test = True,
        toolchains = [TARGET_HELPERS],
    )

def _config(ctx):
    """The request's part for the tool's configuration, and the file that it names."""
    found = ctx.attr._config[0][ToolConfigInfo]
    if ctx.file.config:
        return {"file": key(ctx.file.config), "is_named": True, "path": key(ctx.file.config).removeprefix("_main/")}, [ctx.file.config]
    if found.file:
        return {"file": key(found.file), "is_named": False, "path": found.path}, [found.file]
    if found.path:
        refuse(ctx, "its configuration {} is not a readable file".format(found.path), "create it, or correct the directive that names it in a BUILD file above the module")
    return None, []

def _config_attrs(engine, tool, name):
    return {
        "config": attr.label(doc = "Its configuration. Empty means the nearest `{}` above the module.".format(name), allow_single_file = True),
        "_config": config_attr(engine, tool),
        "_tool": tool_attr(engine, tool),
    }

def _lint_test_impl(ctx):
    config, files = _config(ctx)
    plugins = ctx.attr._config[0][ToolConfigInfo].plugins | {file.basename: file for file in ctx.files.plugins}
    fields = {"config": config, "plugins": {path: key(file) for path, file in plugins.items()}}
    return [_in_stage(ctx, "lint", ctx.files._tool[0], fields, files + plugins.values())]

def lint_test_rule(engine):
    return rule(
        doc = "Runs tflint on a module, with no network, and reports each finding as a JUnit case.",
        implementation = _lint_test_impl,
        attrs = _ATTRS | _config_attrs(engine, "tflint", ".tflint.hcl") | {
            "plugins": attr.label_list(doc = "Executables called `tflint-ruleset-<name>`, for the `plugin` blocks that have no `source`.", allow_files = True),
        },
        test = True,
        toolchains = [TARGET_HELPERS],
    )

def _docs_rule(engine, doc, is_test):
    def _impl(ctx):
        config, files = _config(ctx)
        updater = label_text(ctx.label.relative(ctx.attr.updater or ctx.label.name + ".update")) if is_test else None
        return [_in_stage(ctx, "docs", ctx.files._tool[0], {"config": config, "updater": updater}, files)]

    of_test = {
        "documents": attr.label_list(doc = "The committed documents, if the module does not declare them. By default the `*.md` and `*.adoc` of the package.", allow_files = True),
        "updater": attr.string(doc = "The updater to name on failure. Empty means this target's name with `.update`."),
    }
    return rule(
        doc = doc,
        implementation = _impl,
        attrs = _ATTRS | _config_attrs(engine, "terraform-docs", ".terraform-docs.yml") | (of_test if is_test else {}),
        executable = True,
        test = is_test,
        toolchains = [TARGET_HELPERS],
    )

def docs_rule(engine):
    return _docs_rule(engine, "Runs terraform-docs on a module, and writes its output file into the checkout.", False)

def _docs_test_rule(engine):
    return _docs_rule(engine, "Fails with a diff if terraform-docs would change a module's documentation.", True)

terraform_docs_test = _docs_test_rule(TERRAFORM)
tofu_docs_test = _docs_test_rule(TOFU)

def documents():
    """The documents of the package, which a module need not declare."""
    return native.glob(["*.adoc", "*.md"], allow_empty = True)
