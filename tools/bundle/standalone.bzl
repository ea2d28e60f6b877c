"""Binaries that need only glibc, and so can be loaded into any process."""

def _link_options(is_cpp):
    runtime = ["-l:libstdc++.a", "-static-libgcc"] if is_cpp else []
    return runtime + ["-Wl,--gc-sections,--as-needed", "-ldl", "-lpthread"]

def standalone_library(name, exports, is_cpp = True, **kwargs):
    """A shared library that is never unloaded, and exports only the C symbols named.

    Args:
      name: The file's name.
      exports: The symbols.
      is_cpp: Whether it needs a C++ runtime, which is then linked in.
      **kwargs: For cc_binary.
    """
    script = name + ".lds"
    native.genrule(
        name = name + "_exports",
        outs = [script],
        cmd = "echo '{ global: %s; local: *; };' >$@" % "; ".join(exports),
    )
    native.cc_binary(
        name = name,
        deps = kwargs.pop("deps", []) + [script],
        # Bazel's toolchain would add the shared C++ library, which the host may have in another version.
        features = ["-default_link_libs"],
        linkopts = ["-Wl,--version-script=$(location %s)" % script, "-Wl,-z,nodelete,-z,defs"] +
                   kwargs.pop("linkopts", []) + _link_options(is_cpp),
        linkshared = True,
        **kwargs
    )

def standalone_program(name, **kwargs):
    """An executable with its own C++ runtime.

    Args:
      name: The file's name.
      **kwargs: For cc_binary.
    """
    native.cc_binary(name = name, features = ["-default_link_libs"], linkopts = _link_options(True) + ["-lm"], **kwargs)
