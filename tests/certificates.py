"""A certificate for servers on loopback, which is its own authority."""

from support import require, run


def self_signed(folder):
    """Return the paths of the certificate alone, and of the certificate with its key."""
    certificate, key, both = (folder / name for name in ("cert.pem", "key.pem", "both.pem"))
    command = [require("openssl"), "req", "-x509", "-nodes", "-days", "1", "-subj", "/CN=127.0.0.1"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1"]
    command += ["-addext", "basicConstraints=critical,CA:FALSE"]
    run([*command, "-keyout", key, "-out", certificate])
    both.write_text(certificate.read_text() + key.read_text())
    return certificate, both
