"""Owners, groups and modes, as other users meet them."""

from support import User, as_user, open_to_all, run, vendor

ADMINISTRATORS, LICENSEES, OWNER, RESEARCHER = 62001, 62002, 62003, 62004
PYTHON = {"spec": "conda-python@2.7"}


def test_everything_gets_what_the_site_declares(deploy, on_root, tmp_path):
    as_user(OWNER)
    deploy([PYTHON])
    declared = {
        "owner": OWNER,
        "group": ADMINISTRATORS,
        "group_writable": True,
        "world_readable": False,
    }
    for summary in ("first", "second"):
        deploy([PYTHON | {"summary": summary, "needs": {"cpu": "sse2"}}], permissions=declared)
    on_root("rollback")
    wrong = f"! -uid {OWNER} -o ! -gid {ADMINISTRATORS} -o ! -perm -g=rw -o -perm -o=w"
    folders = [deploy.root / "store", deploy.root / "current/"]
    assert run(["find", *folders, "!", "-type", "l", "(", *wrong.split(), ")"]).out == ""
    assert deploy.root.stat().st_mode & 0o7777 == 0o2770
    on_root("verify")


def test_unknown_group_is_refused_with_its_line(deploy, tmp_path):
    refusal = deploy([], permissions={"group": "no-such-group"}, status=2).err
    assert "site.yaml:3: this machine knows no group 'no-such-group'" in refusal
    assert "no group" in deploy([vendor(tmp_path, "apps/a/1", group="no-such-group")], status=2).err
    assert not deploy.root.exists()


def test_licensed_software_is_for_its_group(deploy, tmp_path, tool):
    member, outsider = as_user(RESEARCHER, LICENSEES), as_user(RESEARCHER)
    open_to_all(tool)
    limited = {"group": LICENSEES, "restrictions": "Ask the help desk."}
    entries = [PYTHON | limited, vendor(open_to_all(tmp_path), "apps/a/1", **limited)]
    assert "anyone can enter" in deploy(entries, module_tool=str(tool)).out
    user = User(deploy.root, tmp_path / "home", wrapper=outsider)
    refusal = user.refused("module load apps/python")
    assert f"only for members of the group {LICENSEES}. Ask the help desk." in refusal
    assert "Permission denied" in user.refused(f"ls {deploy.root}/store/conda-python-*")
    user.wrapper = member
    assert user.run("module load apps/python; python -c 'print 6 * 7'").out == "42\n"

    deploy(entries[1:], module_tool=str(tool))
    user.wrapper = outsider
    user.refused(f"ls {deploy.root}/store/conda-python-*")
