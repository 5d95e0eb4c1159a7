"""What the rules tell each other. The records are those that `tf-assemble` reads."""

ModuleInfo = provider(
    doc = "A directory of configuration, with all that it takes to run it as a root.",
    fields = {
        "engine": "The engine of the rule that declared it.",
        "manifest": "Its manifest for that engine.",
        "package": "The package that declares it.",
        "root": "What counts only when it is the root: its lock and providers.",
    },
)

TerraformModuleInfo = provider(
    doc = "What a module tells rules of your own. To run a program on a module, `terraform_check_test` is usually enough.",
    fields = {
        "data": "A list of the files in its `data`.",
        "directory": "The path of its directory, from the top of its repository.",
        "engine_version": "Its `engine_version`, which is empty for the default.",
        "files": "A depset of its own files and those of all its child modules. A remote module that a hub fetches is one zip.",
        "srcs": "A list of its own configuration files.",
    },
)

ReleaseInfo = provider(
    doc = "The release of an engine that a target is to use.",
    fields = {
        "known": "The versions that can be asked for.",
        "toolchain": "Its ToolchainInfo, or None if it is not known.",
        "wanted": "The version that was asked for, which is empty for the default.",
    },
)

ModuleTreeInfo = provider(
    doc = "The modules, local or remote, that a dep can supply to any of its dependents.",
    fields = {
        "files": "A depset of all files that may be staged.",
        "inputs": "A depset of the files that laying them out has to read.",
        "records": "A depset of records, with those nearest to the root first.",
    },
)

ProviderPackageInfo = provider(
    doc = "One provider for the target platform.",
    fields = {
        "files": "Its files, by their path inside the package.",
        "host": "Its registry, or None if it is built in the repository.",
        "label": "Its target, for messages.",
        "record": "A file with its hashes, or None if nothing was fetched.",
        "schema": "Its SchemaInfo, or None.",
        "source": "Its `namespace/name`.",
        "version": "Its version.",
    },
)

SchemaInfo = provider(
    doc = "A provider's saved schema.",
    fields = {"executable": "The provider's executable.", "file": "The schema."},
)

ProviderGroupInfo = provider(
    doc = "A lock with all of its providers.",
    fields = {
        "lock": "A copy of the lock, or None if it does not exist.",
        "lock_name": "The key that the committed lock has, or would have.",
        "packages": "A list of ProviderPackageInfo, or None if the lock cannot be read.",
        "registry": "Where providers of the public registries are looked up, or None.",
        "updater": "The target that updates the lock, or None for the one beside it.",
    },
)

BinaryInfo = provider(
    doc = "One deployment of a root module.",
    fields = {
        "label": "Its label, as text.",
        "roots": "A depset of it and all its upstreams, each after its own, as JSON.",
        "sources": "Runfiles with which each of those can describe itself. They hold no engine and no provider.",
    },
)

OutputInfo = provider(
    doc = "One output of a binary.",
    fields = {
        "binary": "The binary's BinaryInfo.",
        "fields": "How a request names the output.",
        "runfiles": "What it takes to read it.",
    },
)

StackInfo = provider(
    doc = "The binaries of a stack.",
    fields = {
        "listed": "A depset of the labels of those that it runs.",
        "roots": "As in BinaryInfo.",
        "sources": "As in BinaryInfo.",
    },
)
