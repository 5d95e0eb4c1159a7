"""The module extension that fetches Terraform, providers and remote modules."""

load("//terraform/private:engines.bzl", "TERRAFORM")
load("//terraform/private:versions.bzl", "CHECKSUMS", "DEFAULT_VERSION")
load("//terraform/private/extension:extension.bzl", "engine_extension")

terraform = engine_extension(TERRAFORM, DEFAULT_VERSION, CHECKSUMS)
