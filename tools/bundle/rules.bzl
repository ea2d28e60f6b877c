"""Lays out a relocatable folder whose binaries use private copies of their libraries. See privatize.py."""

_TOOLS = {
    "_python": attr.label(default = "@deps//:bin/python3", allow_single_file = True),
    "_script": attr.label(default = "//tools/bundle:privatize.py", allow_single_file = True),
}

def _run(ctx, step, arguments, inputs):
    out = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [ctx.file._script.path, step, "--out", out.path] + arguments,
        inputs = inputs + [ctx.file._script],
        outputs = [out],
        mnemonic = "Privatize",
    )
    return [DefaultInfo(files = depset([out]), runfiles = ctx.runfiles([out]))]

def _private_libraries(ctx):
    arguments = ["--isolation", ctx.file._isolation.path] + ctx.attr.names
    return _run(ctx, "libraries", arguments, [ctx.file._isolation, ctx.file._pins])

private_libraries = rule(
    doc = "Private copies of the build environment's libraries and all that they need.",
    implementation = _private_libraries,
    attrs = _TOOLS | {
        "names": attr.string_list(doc = "File names or patterns in the environment's lib/."),
        "_isolation": attr.label(default = "//tools/bundle:libisolation.so", allow_single_file = True),
        "_pins": attr.label(default = "//tools:envs/build.txt", allow_single_file = True),
    },
)

def _bundle(ctx):
    arguments = ["--libraries", ctx.file._libraries.path]
    inputs = [ctx.file._libraries]
    kinds = {
        "file": ctx.attr.files,
        "library": ctx.attr.libraries,
        "program": ctx.attr.programs,
        "standalone": ctx.attr.standalone,
    }
    for kind, targets in kinds.items():
        for target, name in targets.items():
            for file in target.files.to_list():
                inputs.append(file)
                arguments.append("%s:%s=%s" % (kind, file.path, name + file.basename if name.endswith("/") else name))
    return _run(ctx, "dist", arguments, inputs)

bundle = rule(
    doc = "Each attribute maps targets to paths in the folder. A path that ends in / keeps the files' names.",
    implementation = _bundle,
    attrs = _TOOLS | {
        "files": attr.label_keyed_string_dict(allow_files = True, doc = "Copied as they are."),
        "libraries": attr.label_keyed_string_dict(doc = "Our own private libraries, by name in lib/fleetprof/."),
        "programs": attr.label_keyed_string_dict(doc = "Executables that use the private libraries."),
        "standalone": attr.label_keyed_string_dict(doc = "Binaries that may need only glibc."),
        "_libraries": attr.label(default = "//tools/bundle:libraries", allow_single_file = True),
    },
)
