"""The module extension that fetches OpenTofu, providers and remote modules."""

load("//terraform/private:engines.bzl", "TOFU")
load("//terraform/private/extension:extension.bzl", "engine_extension")
load("//tofu/private:versions.bzl", "CHECKSUMS", "DEFAULT_VERSION")

tofu = engine_extension(TOFU, DEFAULT_VERSION, CHECKSUMS)
