from spack_repo.builtin.packages.protobuf.package import Protobuf as BuiltinProtobuf

from spack.package import *
from spack.pkg.stackyard.stackyard_installer import recipe_data

SOURCE = recipe_data("protobuf", "sources.yaml")["sources"][0]
OFFLINE_VERSION = SOURCE["version"]


class Protobuf(BuiltinProtobuf):
    """Google's format and compiler for structured messages.

    Unlike builtin, 3.21.12 builds from its source archive alone, and there is a
    stand-alone test."""

    version(OFFLINE_VERSION, sha256=SOURCE["sha256"])

    sanity_check_is_file = ["bin/protoc"]

    @when(f"@{OFFLINE_VERSION}")
    def patch(self):
        # Stands in for the patch that builtin downloads: ld.gold and the linker of
        # CentOS 8 cannot link generated code while these symbols are hidden.
        for library in ("libprotobuf", "libprotobuf-lite", "libprotoc"):
            filter_file(
                "  local:",
                "    scc_info_*;\n    descriptor_table_*;\n\n  local:",
                f"src/{library}.map",
                string=True,
            )

    def test_round_trip(self):
        """encode a message with protoc and decode it again"""
        with open("probe.proto", "w") as schema:
            schema.write('syntax = "proto3"; message Probe { int32 answer = 1; }')
        with open("probe.txt", "w") as message:
            message.write("answer: 42")
        protoc = Executable(self.prefix.bin.protoc)
        protoc("--encode=Probe", "probe.proto", input="probe.txt", output="probe.bin")
        decoded = protoc("--decode=Probe", "probe.proto", input="probe.bin", output=str)
        check_outputs(["answer: 42"], decoded)


def _exempt_from_downloaded_patches(package, exempt):
    """Spack has no directive that narrows an inherited patch, so edit the table."""
    for condition, patches in list(package.patches.items()):
        downloaded = [patch for patch in patches if hasattr(patch, "url")]
        if not downloaded or not condition.intersects(f"@={exempt}"):
            continue
        package.patches[condition] = [patch for patch in patches if patch not in downloaded]
        # 3.21.12 is the last 3.21, so these two ranges hold every other release.
        for others in ("@:3.21.11", "@3.22:"):
            if condition.intersects(others):
                narrowed = condition.copy()
                narrowed.constrain(others)
                package.patches.setdefault(narrowed, []).extend(downloaded)


_exempt_from_downloaded_patches(Protobuf, OFFLINE_VERSION)
