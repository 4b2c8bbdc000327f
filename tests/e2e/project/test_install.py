"""An installed weft: the tree, and its moves."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from graphics import LAVAPIPE, software_rendering
from harness import BUILD, ROOT, run, sql
from recording import AS_NOBODY, NOBODY, needs_root, program

AWKWARD = "my tools:$LIB"
PRINT_PRELOAD = ["printenv", "LD_PRELOAD"]


def make(target, scratch, destination):
    """The list of installed files goes in `scratch`, since the build's may be of a real install."""
    script = (BUILD / "cmake_install.cmake").read_text()
    manifest = "/${CMAKE_INSTALL_MANIFEST}"
    assert f"{BUILD}{manifest}" in script
    (scratch / "cmake_install.cmake").write_text(
        script.replace(f"{BUILD}{manifest}", f"{scratch}{manifest}"))
    run("make", "-C", ROOT, "--assume-old=all", target, f"BUILD={scratch}", "PREFIX=/opt/weft",
        f"DESTDIR={destination}", umask=0o077, env={"PATH": os.environ["PATH"]})


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """Installed under a strict umask, in a folder that other users can enter."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        make("install", tmp_path_factory.mktemp("build"), name)
        yield Path(name, "opt/weft")


@pytest.fixture(scope="module")
def moved(staged):
    tree = staged.with_name(AWKWARD)
    shutil.copytree(staged, tree, copy_function=os.link)
    return tree


@pytest.fixture
def home():
    """With a /tmp of its own."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "tmp").mkdir()
        (folder / "tmp").chmod(0o1777)
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
        yield folder


def as_user(home, *command, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home / "tmp", **variables}
    prefix = AS_NOBODY if os.geteuid() == 0 else []
    return run(*prefix, *command, cwd=home, env={k: str(v) for k, v in environment.items()})


def profile(tree, *words):
    return [tree / "bin/weft", "profile", "-o", "run", "-f", "true", "-s", "none", *words]


def link_used(tree, home, **variables):
    preload = as_user(home, *profile(tree, *PRINT_PRELOAD), **variables).stdout
    return Path(preload.split(":")[0].replace("${PLATFORM}", "")).parent


def sleeps(report):
    return sql(report, """SELECT count(*) FROM OSRT_API JOIN StringIds ON id = nameId
                          WHERE value LIKE '%nanosleep'""")[0][0]


def test_every_probe_and_page_is_installed_for_all_to_read(staged):
    for folder in "bin", "lib", "share/man/man1":
        built = {path.relative_to(BUILD) for path in (BUILD / folder).rglob("*")}
        installed = {path.relative_to(staged) for path in (staged / folder).rglob("*")}
        assert {path.name for path in built ^ installed} <= {"weft-mpi.1"}
    for name in "docs/tutorial.md", "examples/pipeline.c", "examples/mini_nvtx.h":
        assert (staged / "share/doc/weft" / name).exists()
    for path in staged.rglob("*"):
        assert path.stat().st_mode & 0o777 in (0o644, 0o755), path


def test_uninstall_removes_every_file(tmp_path):
    stage = tmp_path / "a stage"
    make("install", tmp_path, stage)
    assert (stage / "opt/weft/bin/weft").exists()
    make("uninstall", tmp_path, stage)
    assert not [path for path in stage.rglob("*") if not path.is_dir()]


def test_no_binary_looks_for_libraries_in_the_build(staged):
    for binary in [staged / "bin/weft", *staged.glob("lib/weft/*.so")]:
        paths = re.findall(r"R\w*PATH.*\[(.*)\]", run("readelf", "-d", binary).stdout)
        assert set(paths) <= {"$ORIGIN"}, binary


def test_a_moved_tree_profiles_and_serves_the_viewer(moved, home):
    as_user(home, "bash", "-c", (ROOT / "scripts/check-installed").read_text(), "check",
            moved / "bin/weft")


def test_a_plain_path_needs_no_link(staged, home):
    assert link_used(staged, home) == staged / "lib/weft"
    assert not (home / ".cache").exists()


def test_the_link_is_made_once_and_outlives_weft(moved, home):
    link = link_used(moved, home)
    assert link.parent.parent == home / ".cache" and link.resolve() == moved / "lib/weft"
    assert link_used(moved, home) == link
    assert as_user(home, "env", f"LD_PRELOAD={link}/libweft-osrt.so", "true").stderr == ""


def test_a_home_with_a_space_gives_way_to_the_temporary_folder(moved, home):
    link = link_used(moved, home, XDG_CACHE_HOME=home / "my cache")
    assert link.parent.parent == home / "tmp"


def test_a_user_with_no_home_is_traced_quietly_through_an_emptied_environment(moved, home):
    result = as_user(home, "env", "-u", "HOME", *profile(moved, "env", "-i", "sleep", "0.01"))
    assert "WARNING" not in result.stderr and sleeps(home / "run.sqlite") == 1


def test_no_link_is_kept_where_others_could_rename_it(moved, home):
    (home / "open/cache").mkdir(parents=True)
    (home / "open").chmod(0o777)
    (home / "open/cache").chmod(0o1777)
    assert link_used(moved, home, XDG_CACHE_HOME=home / "open/cache").parent.parent == home / "tmp"


@needs_root
def test_folders_that_look_like_ours_are_passed_over(moved, home):
    first = link_used(moved, home, XDG_CACHE_HOME="/dev/null")
    os.chown(first.parent, 54321, 54321)
    second = link_used(moved, home, XDG_CACHE_HOME="/dev/null")
    second.parent.chmod(0o777)
    third = link_used(moved, home, XDG_CACHE_HOME="/dev/null")
    third.parent.rename(home / "elsewhere")
    third.parent.symlink_to(home / "elsewhere")
    fourth = link_used(moved, home, XDG_CACHE_HOME="/dev/null")
    assert len({first, second, third, fourth}) == 4


def with_own_mounts(mounts, *command, **options):
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    return run("unshare", "--mount", "sh", "-ec", mounts + '; exec "$@"', "-", *command, **options)


FRESH_RUN = "mount -t tmpfs -o mode=755 none /run"


def test_a_child_of_root_that_changes_user_is_still_traced(moved):
    result = with_own_mounts(FRESH_RUN, *profile(moved, *AS_NOBODY, "sleep", "0.01"), umask=0o077)
    assert "ld.so" not in result.stderr and sleeps("run.sqlite") == 1


def test_with_nowhere_for_the_link_it_says_what_to_do(moved):
    closed = FRESH_RUN + " -o ro; mount --rbind /tmp /tmp; mount -o remount,bind,ro /tmp"
    result = with_own_mounts(closed, moved / "bin/weft", "status", env={"PATH": os.environ["PATH"]})
    assert "set TMPDIR" in result.stdout


def test_openmp_and_nvtx_are_traced_from_a_moved_tree(moved, home):
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    openmp = shutil.copy(program("openmp.c", "-g", "-fopenmp", compiler="clang"), home)
    pipeline = shutil.copy(BUILD / "examples/pipeline", home)
    for words, table in ((["-t", "openmp", openmp, "constructs"], "OPENMP_EVENT_KIND_PARALLEL"),
                         ([pipeline], "NVTX_EVENTS")):
        as_user(home, *profile(moved, *words), OMP_WAIT_POLICY="passive")
        assert sql(home / "run.sqlite", f"SELECT count(*) FROM {table}")[0][0]


def test_the_cuda_driver_is_given_a_path_that_loads(moved, home):
    load = "import ctypes, os; ctypes.CDLL(os.getenv('CUDA_INJECTION64_PATH')).InitializeInjection"
    as_user(home, *profile(moved, "/usr/bin/python3", "-c", load))


def test_the_vulkan_layer_is_found_in_a_moved_tree(moved, home):
    if not ((moved / "lib/weft/libweft-vulkan.so").exists() and LAVAPIPE
            and shutil.which("vulkaninfo")):
        pytest.skip("it needs weft's Vulkan layer, lavapipe and vulkaninfo")
    drivers = {name: text for name, text in software_rendering().items() if name.startswith("VK_")}
    as_user(home, *profile(moved, "-t", "vulkan", "vulkaninfo", "--summary"), **drivers)
    assert sql(home / "run.sqlite", "SELECT count(*) FROM VULKAN_API")[0][0]
