# Keep this file or renovate.json. With both, every update gets two pull requests.
version: 2

updates:
  # Providers and remote modules. For OpenTofu, write `opentofu`.
  - package-ecosystem: terraform
    directories: ["/", "/**/*"]
    schedule:
      interval: weekly
    # The pull request's plan runs the new release with the plan role, before anybody has looked at it.
    cooldown:
      default-days: 7
    # Directories that share a lock must move together.
    groups:
      each-dependency:
        group-by: dependency-name

  - package-ecosystem: bazel
    directory: /
    schedule:
      interval: weekly
    cooldown:
      default-days: 7
    # In the Bazel Central Registry this name belongs to other rules.
    ignore:
      - dependency-name: rules_terraform
