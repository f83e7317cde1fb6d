import glob
import hashlib
import os

from spack.package import *

ARCHIVE = "xpu_sdk_v{}.tar.gz"


class XpuSdk(Package):
    """Kunlun's SDK for XPU cards, from an archive that the administrator supplies.

    The vendor publishes no hash, so give the file and the hash of your copy:
    xpu-sdk archive=/path/xpu_sdk_v2.0.0.61.tar.gz sha256=HASH"""

    homepage = "https://www.kunlunxin.com"
    has_code = False
    # The driver's library is on the nodes that have a card.
    unresolved_libraries = ["*"]

    redistribute(source=False, binary=False)

    version("2.0.0.61")

    variant("archive", default="none", values=str, description="The vendor's archive, as a path")
    variant("sha256", default="none", values=str, description="What sha256sum prints for it")

    sanity_check_is_dir = ["XTDK/include", "XTDK/shlib"]

    def install(self, spec, prefix):
        archive, expected = (str(spec.variants[name].value) for name in ("archive", "sha256"))
        if not os.path.isfile(archive) or expected == "none":
            raise InstallError(
                f"get {ARCHIVE.format(self.version)} from the vendor, and name it as "
                "xpu-sdk archive=/FULL/PATH sha256=HASH"
            )
        total = hashlib.sha256()
        with open(archive, "rb") as stream:
            for chunk in iter(lambda: stream.read(2**20), b""):
                total.update(chunk)
        if total.hexdigest() != expected.lower():
            raise InstallError(f"{archive} has the wrong hash: {total.hexdigest()}")
        which("tar", required=True)("-xf", archive, "--no-same-owner")
        found = glob.glob("XTDK") + glob.glob("*/XTDK")
        if not found:
            raise InstallError(f"{archive} holds no XTDK folder, so it is not the SDK")
        install_tree(os.path.dirname(found[0]) or ".", prefix)
