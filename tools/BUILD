exports_files([
    "check_plugin.py",
    "envs/build.txt",
])
