"""Compiles .proto files to C++."""

def cc_proto(name, src, services = False):
    """Defines `name` for a file's messages and, with `services`, `name`_grpc for its stubs.

    Args:
      name: The message library.
      src: The .proto file.
      services: Whether the file defines a gRPC service.
    """
    stem = src.removesuffix(".proto")
    outputs = [stem + ".pb.h", stem + ".pb.cc"]
    command = "$(location @deps//:bin/protoc) -I. --cpp_out=$(GENDIR) $(location %s)" % src
    if services:
        outputs += [stem + ".grpc.pb.h", stem + ".grpc.pb.cc"]
        command += " --grpc_out=$(GENDIR) --plugin=protoc-gen-grpc=$(location @deps//:bin/grpc_cpp_plugin)"
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = outputs,
        cmd = command,
        tools = ["@deps//:bin/grpc_cpp_plugin", "@deps//:bin/protoc"],
    )
    native.cc_library(name = name, srcs = [stem + ".pb.cc"], hdrs = [stem + ".pb.h"], deps = ["@deps//:protobuf"])
    if services:
        native.cc_library(
            name = name + "_grpc",
            srcs = [stem + ".grpc.pb.cc"],
            hdrs = [stem + ".grpc.pb.h"],
            deps = [name, "@deps//:grpc"],
        )
