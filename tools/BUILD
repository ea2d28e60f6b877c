exports_files(["envs/build.txt"])
