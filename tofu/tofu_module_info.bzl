"""Exports `TofuModuleInfo`."""

load("//terraform/private:infos.bzl", _TerraformModuleInfo = "TerraformModuleInfo")

TofuModuleInfo = _TerraformModuleInfo
