"""`stackyard import`, on modulefiles of our own, against what they do under real Lmod."""

import os
import re

import pytest
import yaml
from support import User, stackyard

HELP = """It's "quoted", $HOME, [x] and 张\n  # indented: yes"""
OUR_OWN = re.compile("MODULEPATH|__STACKYARD_")
IMPORTED = {
    "gcc/9": """
        source {folder}/logging.tcl
        module-whatis "An old compiler"
        proc ModulesHelp {} { puts stderr {{help}} }
        family compiler
        conflict clang
        prepend-path PATH {folder}/gcc/bin
        prepend-path LD_LIBRARY_PATH /opt/gcc/lib:/opt/gcc/lib64
        prepend-path LD_LIBRARY_PATH /opt/gcc/first
        append-path LM_LICENSE_FILE 27000@licences
        setenv RELEASE 1.10
        setenv AWKWARD {no: 'a' "b" $c `d` {e}}
        set-alias cc {$CC -O2}
    """,
    "gcc/10": "setenv RELEASE 10",
    "gcc/11": "setenv RELEASE 11",
    "mpi/4.lua": """
        whatis("Name: mpi") whatis("Description: Passes messages") help("Use mpirun.")
        if not isloaded("gcc") then load("gcc") end
        local root = pathJoin("/opt", myModuleFullName())
        setenv("MPI_HOME", root)
        prepend_path("PATH", os.getenv("MPI_HOME") .. "/bin")
    """,
    "mine/1": """
        setenv CACHE $env(HOME)/.cache/$env(USER)
        setenv WORK $env(SCRATCH)/work
        setenv PATH /opt/mine/bin:$env(PATH)
    """,
    "mine/2.lua": 'prepend_path("PLUGINS", pathJoin(os.getenv("HOME"), "plugins"))',
    "old/1": 'if {[module-info mode load]} { puts stderr "This is deprecated." }',
    "onstays/1": "module load function/1\nsetenv ON 1",
    "orphaned/1": "setenv A 1",
    "apps/uneven/1": "setenv A 1",
    "apps/uneven/2/binary": "setenv A 2",
    "unlisted/1": "prepend-path LD_LIBRARY_PATH {folder}/gcc/lib",
}
LEFT_OUT = {
    "function/1.lua": ('set_shell_function("f", "true", "true")', "shell function"),
    "writes/1": ("exec touch {folder}/tree/made {folder}/home/made", "it runs `touch"),
    "writes/2": ("close [open {folder}/tree/made w]", "`open"),
    "writes/3": ("file mkdir {folder}/tree/made", "`file mkdir"),
    "writes/4.lua": ('os.execute("touch {folder}/tree/made")', "it runs `touch"),
    "writes/5.lua": ('lfs.mkdir("{folder}/home/made")', "`lfs.mkdir"),
    "shell/1": ('puts stdout "source /opt/setup.sh"', "user's shell"),
    "shell/2.lua": ('if mode() == "unload" then execute{cmd="x", modeA={"all"}} end', "unloading"),
    "node/1": ("if {[info hostname] eq {login1}} { setenv A 1 }", "the node"),
    "node/2.lua": ('if isDir("/scratch") then setenv("A", "1") end', "/scratch"),
    "user/1": ("if {$env(USER) eq {root}} { setenv A 1 }", "decide by $USER"),
    "user/2": ("setenv A /home/[string index $env(USER) 0]/$env(USER)", "computes"),
    "user/3.lua": ('setenv("A", os.getenv("SCRATCH") or "/tmp")', "without $SCRATCH"),
    "user/4": ("set-alias a $env(HOME)/a", "$HOME"),
    "braces/1": ("setenv A {{prefix}}", "braces"),
    "relative/1": ("prepend-path PATH .", "relative"),
    "separator/1": ('prepend-path -d " " FLAGS /opt/a', "separator"),
    "replaces/1": ("setenv LD_LIBRARY_PATH /opt/a", "LD_LIBRARY_PATH"),
    "order/1": ("prepend-path PATH /opt/a\nmodule load gcc/9", "order"),
    "hierarchy/1": ("module use /opt/more", "module use"),
    "needs/1": ("prereq gcc", "loaded already"),
    "broken/1": ("no-such-command", "no-such-command"),
    "broken/2": ("module load absent/1", "absent/1"),
    "broken/3": ("module load broken/1", "broken/1"),
    "orphaned/2": ("module load absent/1", "absent/1"),
    "mixed/1": ("setenv A 1", "default, mixed/2"),
    "mixed/2": ("unsetenv A", "unsetenv"),
    "varies/1": ("setenv A 1", ".version"),
    "closed/1": ("setenv A 1", "closed to other users"),
}
OTHER_FILES = {
    "gcc/.version": "set ModulesVersion 9",
    ".modulerc": "hide-version gcc/11",
    "varies/.version": "exec touch {folder}/tree/made\nset ModulesVersion 1",
    "../logging.tcl": "exec logger $env(USER)",
}


def make_tree(folder, files):
    for name, text in files.items():
        path = folder / "tree" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = text.replace("{folder}", str(folder)).replace("{help}", HELP)
        path.write_text(text if name.endswith(".lua") else f"#%Module\n{text}\n")
    return folder / "tree"


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def moved(tmp_path_factory, lmod):
    folder = tmp_path_factory.mktemp("import")
    texts = {name: text for name, (text, _) in LEFT_OUT.items()}
    tree = make_tree(folder, IMPORTED | texts | OTHER_FILES)
    (tree / "closed/1").chmod(0o640)
    for made in ("home", "gcc/bin"):
        (folder / made).mkdir(parents=True)
    before = listing(folder)
    admin = {"HOME": str(folder / "home"), "USER": "the-admin", "SCRATCH": "/the-admin"}
    text = stackyard("import", tree, "--ignore", "logging.tcl", "--lmod", lmod, env=admin).out
    assert listing(folder) == before
    assert "the-admin" not in text
    (folder / "logging.tcl").write_text("")
    (folder / "site.yaml").write_text(f"{text}module_tool: {lmod}\n")
    stackyard("deploy", folder / "site.yaml", "--root", folder / "root", "--no-spack")
    (folder / "original").mkdir()
    (folder / "original/init.sh").write_text(f"export MODULEPATH={tree}\n")
    return folder


@pytest.mark.full
@pytest.mark.parametrize("name", [*IMPORTED, "gcc", "mine", "mixed", "function/1"])
def test_load_does_what_the_original_did(moved, lmod, tmp_path, name):
    name = name.removesuffix(".lua")
    env = {"USER": "ann", "SCRATCH": "/s/ann", "LM_LICENSE_FILE": "1@own", "PLUGINS": "/p"}
    seen = []
    for root in ("original", "root"):
        user = User(moved / root, tmp_path / "home", tool=lmod, env=env)
        aliases = user.run(f"module load {name} && alias").out
        variables = {key: value for key, value in user.visible.items() if not OUR_OWN.match(key)}
        seen.append((variables, aliases, user.loaded))
    assert seen[0] == seen[1]
    is_ours = user.env["_LMFILES_"].split(":")[-1].startswith(f"{moved}/root")
    assert is_ours == (name not in ("mixed", "function/1"))


@pytest.mark.full
def test_entries_keep_texts_defaults_and_relations(moved):
    listed = yaml.safe_load((moved / "site.yaml").read_text())["modules"]
    entries = {entry["name"]: entry for entry in listed}
    assert entries.keys() == {name.removesuffix(".lua") for name in IMPORTED}
    gcc = {"summary": "An old compiler", "help": HELP, "family": "compiler", "default": True}
    gcc |= {"conflicts": ["clang"], "prefix": str(moved / "gcc")}
    assert entries["gcc/9"].items() >= gcc.items()
    mpi = {"summary": "Passes messages", "help": "Use mpirun.", "loads": ["gcc/9"]}
    assert entries["mpi/4"].items() >= mpi.items()
    assert entries["gcc/11"]["hidden"]
    assert "Note: orphaned/1: it may become" in (moved / "site.yaml").read_text()
    assert entries["old/1"]["deprecated"] == "This is deprecated."


@pytest.mark.full
@pytest.mark.parametrize("name", LEFT_OUT)
def test_what_cannot_be_carried_over_is_listed_with_its_reason(moved, name):
    start = f"# Left out: {name.removesuffix('.lua')}: "
    (line,) = (row for row in (moved / "site.yaml").open() if row.startswith(start))
    assert LEFT_OUT[name][1] in line.removeprefix(start)


@pytest.mark.full
def test_only_what_is_named_is_ignored(tmp_path, tool):
    if not (tool / "libexec/lmod").exists():
        pytest.skip("only Lmod evaluates modulefiles")
    files = {"a/1": "exec logger loaded\nsetenv A 1", "b/1": "setenv B [exec logger]"}
    tree = make_tree(tmp_path, files | {"c/1.lua": 'setenv("C", capture("date"))'})
    found = stackyard("import", tree, "--ignore", "logger", "--lmod", tool, "--json").json
    assert found["modules"] == [{"name": "a/1", "prefix": "/usr", "env": {"A": "1"}}]
    assert found["existing_modules"] == [str(tree)]
    assert [(row["file"], row["reason"]) for row in found["left_out"]] == [
        (f"{tree}/b/1", "a value comes from a program's output, or from the node"),
        (f"{tree}/c/1.lua", "it runs `date`"),
    ]


def test_folder_without_modulefiles_is_refused(tmp_path, lmod):
    assert "not a folder" in stackyard("import", tmp_path / "absent", status=2).err
    assert "no modulefile" in stackyard("import", tmp_path, "--lmod", lmod, status=2).err
    assert os.listdir(tmp_path) == []


def test_deploy_warns_of_an_old_file_that_wins_over_its_entry(tmp_path, deploy):
    tree = make_tree(tmp_path, {"a/1": "setenv A 1", "a/.version": "set ModulesVersion 1"})
    entries = [{"name": f"a/{version}", "prefix": "/usr"} for version in (1, 2)]
    assert f"a load takes {tree}/a/1 and not" in deploy(entries, existing_modules=str(tree)).out
