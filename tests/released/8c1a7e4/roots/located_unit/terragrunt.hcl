inputs = {
  dir = get_terragrunt_dir()
  top = get_repo_root()
}
