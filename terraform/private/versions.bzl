"""Releases of Terraform, with the SHA-256 of each archive. `cargo xtask versions` adds to them."""

DEFAULT_VERSION = "1.16.6"

CHECKSUMS = {
    "1.16.4": {
        "darwin_amd64": "2ee4b62064086e4b24b0d6cf2e61718fbaf0556feba990f708a5e32557554b3b",
        "darwin_arm64": "42cfdf97ad722f79085fe2279b06d4b8680172de3534b22eeddd9a0fbbe7b8f1",
        "linux_amd64": "dc94af0eef1147718ad7c8daea792ed199e3e0492eec180d0adafa2a65a879df",
        "linux_arm64": "8263f301cb1a24489a4adeed147bf28504053f77237b3ea97a0ef2972659de30",
        "windows_amd64": "5c736ed6b0f13e98bc5029fe159574cca33634c3477466c56442c28b513a7054",
    },
    "1.16.5": {
        "darwin_amd64": "9809158e481cf2d3a8433e59179f397b8edb5172397711bd98f6bb32edcaf53b",
        "darwin_arm64": "ecdef65e24193d627f27c39baeda31295f08c938d8a3d4764f442fb916d4b7dc",
        "linux_amd64": "2bc2fcfff033265c9e02ca0351f01794eb122f62a9b2a49a3294b9e49eaab5e4",
        "linux_arm64": "61a50b00485ee4810cf20581ef080fc54d34d666e175c58d9a10501c65c1ccde",
        "windows_amd64": "01700102b7291f95c0ab61394b55bfd5f57a12ac65632c2c1958691c8cf438ef",
    },
    "1.16.6": {
        "darwin_amd64": "794a36c3f7ebf6c58f2089c226068a539d1705ba358a5679b51671c8dc7ebc7b",
        "darwin_arm64": "85e1bc78ab45bdc5f82a7bac3929e37d072834a584d22583a2498dc67bb624cd",
        "linux_amd64": "38034b38d03096399a7a1264a14561a8029b2b496fd1f169452656e53968f1b7",
        "linux_arm64": "a750b5a11038f165846b2658c40c88cd7070aa67a61bab431a14ba27928ea9ea",
        "windows_amd64": "6ea2c186e0e76a113af30fbcdcf7a4b4c70756317994a04929e5c90b9e94b1df",
    },
}
