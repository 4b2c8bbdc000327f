"""bundle_libraries.py TREE CONDA DEBIAN GLIBC: make an installed tree stand on glibc alone.

Copies in the libraries that weft needs and their licences, and fails if any file needs a later
glibc than GLIBC or would look for a library outside the tree.
"""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

GLIBC_LIBRARY = re.compile(r"ld-linux.*|lib(c|m|dl|pthread|rt|resolv|util)\.so\.\d")
LOADED_ON_DEMAND = ["libpfm.so.4"]
# libiberty is linked statically.
DEBIAN_PACKAGES = ["libpfm4", "libtraceevent1", "libiberty-dev"]
BUNDLED = "lib/weft/bundled"


@dataclass
class Package:
    name: str
    version: str
    licence: str
    source: str
    licence_files: list[Path]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_by(binary: Path) -> list[str]:
    names = output_of("patchelf", "--print-needed", binary).split()
    return [name for name in names if not GLIBC_LIBRARY.fullmatch(name)]


def conda_libraries(conda: Path) -> dict[str, tuple[Path, Package]]:
    """From the package cache, since the environment's copies have its path written into them."""
    libraries = {}
    for record_path in (conda / "conda-meta").glob("*.json"):
        record = json.loads(record_path.read_text())
        folder = Path(record["extracted_package_dir"])
        package = Package(
            record["name"], record["version"], record.get("license", ""),
            f"conda-forge, build {record['build']}",
            [path for path in sorted(folder.glob("info/licenses/**/*")) if path.is_file()],
        )
        for name in map(Path, record["files"]):
            if name.parent == Path("lib"):
                libraries[name.name] = (folder / name, package)
    return libraries


def debian_package(name: str) -> Package:
    notice = Path("/usr/share/doc") / name / "copyright"
    cited = set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()))
    version = output_of("dpkg-query", "-W", "-f", "${Version}", name)
    return Package(name, version, "see its folder", "Debian", [notice, *map(Path, sorted(cited))])


def copy_libraries(tree: Path, conda: Path, debian: Path) -> list[Package]:
    """Returns the conda-forge packages that they came from."""
    offered = conda_libraries(conda)
    packages = {}
    (tree / BUNDLED).mkdir()
    wanted = needed_by(tree / "bin/weft") + LOADED_ON_DEMAND
    for name in wanted:
        copy, original = tree / BUNDLED / name, debian / "lib" / name
        if copy.exists():
            continue
        if not original.exists():
            original, package = offered[name]
            packages[package.name] = package
        shutil.copyfile(original, copy)
        output_of("strip", "--strip-debug", copy)
        wanted += needed_by(copy)
    return list(packages.values())


def write_licences(folder: Path, packages: list[Package]) -> None:
    rows = []
    for package in sorted(packages, key=lambda each: each.name):
        # SQLite is in the public domain.
        if not package.licence_files and package.licence != "blessing":
            sys.exit(f"{package.name} came without a licence file")
        for path in package.licence_files:
            (folder / package.name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / package.name / path.name)
        rows.append(
            f"| {package.name} | {package.version} | {package.licence} | {package.source} |\n"
        )
    (folder / "README.md").write_text(
        f"# Bundled libraries\n\nAll but libiberty are shared libraries in {BUNDLED}, and can be "
        "replaced there.\nTheir source is that of the package named here.\n\n"
        "| Package | Version | Licence | From |\n|---|---|---|---|\n" + "".join(rows)
    )


def set_search_paths(tree: Path) -> None:
    """conda-forge's compiler adds its own folder to everything that it links."""
    # Unlike RUNPATH, RPATH comes before LD_LIBRARY_PATH, where a cluster may have older libraries.
    output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/../{BUNDLED}",
              tree / "bin/weft")
    for probe in tree.glob("lib/weft/*.so"):
        output_of("patchelf", "--set-rpath", "$ORIGIN", probe)
    for stub in tree.glob("lib/weft/*/empty.so"):
        output_of("patchelf", "--remove-rpath", stub)


def complaints_about(binary: Path, glibc: str) -> list[str]:
    def number(version: str) -> list[int]:
        return [int(part) for part in version.split(".")]

    needs = output_of("readelf", "--version-info", "--wide", binary).partition("Version needs")[2]
    complaints = [
        f"needs GLIBC_{version}" for version in re.findall(r"Name: GLIBC_(\S+)", needs)
        if not version[0].isdigit() or number(version) > number(glibc)
    ]
    folders = output_of("patchelf", "--print-rpath", binary).strip()
    complaints += [f"searches {folder}" for folder in filter(None, folders.split(":"))
                   if not folder.startswith("$ORIGIN")]
    if binary.name.startswith("libweft-"):
        complaints += [f"would bring {name} into the program" for name in needed_by(binary)
                       if not name.startswith("libweft-")]
    return [f"{binary} {complaint}" for complaint in complaints]


def main() -> None:
    tree, conda, debian = map(Path, sys.argv[1:4])
    packages = copy_libraries(tree, conda, debian) + list(map(debian_package, DEBIAN_PACKAGES))
    write_licences(tree / "share/doc/weft/licences", packages)
    set_search_paths(tree)
    binaries = [path for path in tree.rglob("*")
                if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    complaints = [each for binary in binaries for each in complaints_about(binary, sys.argv[4])]
    if complaints:
        sys.exit("\n".join(complaints))
    print(f"None of the {len(binaries)} binaries needs more than glibc {sys.argv[4]}")


if __name__ == "__main__":
    main()
