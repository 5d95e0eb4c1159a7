"""What the rules tell each other. The records are those that `tf-assemble` reads."""

ModuleInfo = provider(
    doc = "A directory of configuration, with all that it takes to run it as a root.",
    fields = {
        "engine": "The engine of the rule that declared it.",
        "manifest": "Its manifest for that engine.",
        "root": "What counts only when it is the root: its lock and providers.",
        "srcs": "Its own configuration files.",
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
        "source": "Its `namespace/name`.",
        "version": "Its version.",
    },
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
