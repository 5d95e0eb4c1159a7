bcr_test_module:
  module_path: examples/basic
  matrix:
    platform: [ubuntu2204, macos_arm64, windows]
    bazel: [8.x, 9.x]
  tasks:
    run_tests:
      name: Run the example's checks
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      test_targets: ["//..."]
