"""The other programs that the rules run, and their configuration files. `tf-fetch` knows where each is published."""

load(":fetch_scope.bzl", "CHOSEN_PACKAGE_ATTRS", "PACKAGE")
load(":platforms.bzl", "select_package")

ToolConfigInfo = provider(
    doc = "A configuration file of a tool, as the extension has found it.",
    fields = {
        "file": "A copy of the file, or None if there is no such file.",
        "path": "Its path in the workspace. It is empty if nothing names a file.",
        "plugins": "The executable of each plugin that it names, by its path in tflint's directory of plugins.",
    },
)

def _tool_impl(ctx):
    return [DefaultInfo(files = depset(ctx.files._package))]

_tool = rule(
    doc = "A tool's executable for the target platform. It has no file where nothing may be downloaded.",
    implementation = _tool_impl,
    attrs = CHOSEN_PACKAGE_ATTRS | {"version": attr.string()},
)

def tool_attr(engine, name):
    """The private attribute through which a rule gets a tool."""
    return attr.label(default = Label(engine.releases + name))

def _config_impl(ctx):
    plugins = {path: file for path, plugin in ctx.attr.plugins.items() for file in plugin.files.to_list()}
    return [ToolConfigInfo(file = ctx.file.file, path = ctx.attr.path, plugins = plugins)]

_config = rule(
    implementation = _config_impl,
    attrs = {"file": attr.label(allow_single_file = True), "path": attr.string(), "plugins": attr.string_keyed_label_dict()},
)

# The path of the file that a target names, or else that of its module's package with a slash at the end.
_CONFIG_FOR = "//terraform/private:config_for"

def _choose_impl(settings, attr):
    wanted = settings[_CONFIG_FOR]
    candidates = [wanted]
    if wanted.endswith("/"):
        parts = wanted.split("/")
        candidates = ["/".join(parts[:count]) + "/" for count in range(len(parts) - 1, -1, -1)]
    found = [attr.configs[candidate] for candidate in candidates if candidate in attr.configs]
    return {_CONFIG_FOR: "", PACKAGE: found[0] if found else "//terraform/private:no_package"}

def _chosen_config_impl(ctx):
    chosen = ctx.attr._chosen[0]
    return [chosen[ToolConfigInfo] if ToolConfigInfo in chosen else ToolConfigInfo(file = None, path = "", plugins = {})]

_chosen_config = rule(
    doc = "The one configuration file that is asked for. The plugins of the others are not downloaded.",
    implementation = _chosen_config_impl,
    attrs = {
        "configs": attr.string_dict(doc = "The canonical label of each, by both of the keys that may ask for it."),
        "_chosen": attr.label(default = PACKAGE, cfg = transition(implementation = _choose_impl, inputs = [_CONFIG_FOR], outputs = [_CONFIG_FOR, PACKAGE])),
    },
)

def _ask_impl(_settings, attr):
    if attr.config:
        return {_CONFIG_FOR: "/".join([part for part in [attr.config.package, attr.config.name] if part])}
    return {_CONFIG_FOR: attr.target.package + "/"}

_ask = transition(implementation = _ask_impl, inputs = [], outputs = [_CONFIG_FOR])

def config_attr(engine, tool):
    """The private attribute through which a rule with `config` and `target` gets a ToolConfigInfo."""
    return attr.label(default = Label(engine.releases + tool + ".config"), cfg = _ask)

# buildifier: disable=unnamed-macro
def declare_tools(tools, configs):
    """Declares the tools and the configuration files in an engine's `releases` repository.

    Args:
        tools: The version of each tool and plugin by its target's name. Its repositories are `tool.<name>.<platform>`.
        configs: For each tool that has some, a list of its files, each with its `path`, the `directories` that it is for, its `plugins`, and whether it `is_missing`.
    """
    for name, version in tools.items():
        _tool(name = name, package = select_package("tool." + name), version = version)
    for tool, files in configs.items():
        labels = {}
        for index, config in enumerate(files):
            name = "{}.config.{}".format(tool, index)
            _config(name = name, file = None if config["is_missing"] else name + ".txt", path = config["path"], plugins = config["plugins"])
            labels[config["path"]] = str(native.package_relative_label(name))
            for directory in config["directories"]:
                labels[directory + "/"] = labels[config["path"]]
        _chosen_config(name = tool + ".config", configs = labels)
