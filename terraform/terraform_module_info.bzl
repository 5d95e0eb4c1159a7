"""Exports `TerraformModuleInfo`."""

load("//terraform/private:infos.bzl", _TerraformModuleInfo = "TerraformModuleInfo")

TerraformModuleInfo = _TerraformModuleInfo
