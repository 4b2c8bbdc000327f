# CMake and Ninja do the building; these are the short names for it.
BUILD ?= build
PREFIX ?= /usr/local
# Debian's interpreter, which sees the pytest and mypy that Debian installs.
PYTHON ?= /usr/bin/python3
# CI turns it on. Elsewhere a newer compiler must not stop the tests.
WERROR ?= OFF
CONFIGURE = cmake -S . -G Ninja --log-level=WARNING

.PHONY: all demo docs test test-sanitize gpu-kit test-gpu lint format bench install clean checked-build

all:
	@scripts/install-packages build
	@$(CONFIGURE) -B $(BUILD) >/dev/null
	@cmake --build $(BUILD)

demo: all
	$(BUILD)/bin/weft profile -o $(BUILD)/demo -f true --stats true -- $(BUILD)/examples/pipeline
	@echo "Next: $(BUILD)/bin/weft why $(BUILD)/demo.sqlite, and $(BUILD)/bin/weft view $(BUILD)/demo.sqlite"

checked-build:
	@scripts/install-packages build test
	@$(CONFIGURE) -B $(BUILD) -DWEFT_TESTS=ON -DWEFT_WERROR=$(WERROR) >/dev/null
	@cmake --build $(BUILD)

test: checked-build
	ctest --test-dir $(BUILD) --output-on-failure -j2
	PYTHON=$(PYTHON) scripts/run-tests $(BUILD)

test-sanitize:
	@scripts/install-packages build test
	@$(CONFIGURE) -B $(BUILD)-sanitize -DCMAKE_C_COMPILER=clang -DWEFT_TESTS=ON -DWEFT_SANITIZE=ON >/dev/null
	@cmake --build $(BUILD)-sanitize
	ctest --test-dir $(BUILD)-sanitize --output-on-failure -j2
	PYTHON=$(PYTHON) scripts/run-tests $(BUILD)-sanitize -m 'not heavy'

# See docs/gpu-kit.md. Only running the kit needs a GPU.
gpu-kit: all
	@scripts/install-packages gpu-kit
	@scripts/make-gpu-kit $(BUILD) $(BUILD)/gpu-kit.tar.gz

test-gpu: gpu-kit
	@scripts/install-packages gpu-test
	rm -rf $(BUILD)/weft-gpu-kit
	tar -C $(BUILD) -xzf $(BUILD)/gpu-kit.tar.gz
	PYTHON=$(PYTHON) $(BUILD)/weft-gpu-kit/run --results=$(BUILD)

# Fetches PostgreSQL, nginx, LAMMPS and more, so CI leaves it out.
.PHONY: test-real
test-real: all
	@scripts/install-packages test real
	WEFT_BUILD=$(BUILD) $(PYTHON) -m pytest -q --tb=short tests/real
	WEFT_EVERY_PYTHON=1 WEFT_BUILD=$(BUILD) $(PYTHON) -m pytest -q --tb=short \
	    tests/e2e/record/test_python_frames.py tests/e2e/record/test_python_layouts.py

# Compiles everything a second time, so CI leaves it out. See docs/aarch64.md.
.PHONY: test-aarch64
test-aarch64:
	@scripts/install-packages build test cross
	@$(CONFIGURE) -B $(BUILD)-aarch64 -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64-toolchain.cmake -DWEFT_TESTS=ON -DWEFT_WERROR=$(WERROR) >/dev/null
	@cmake --build $(BUILD)-aarch64
	ctest --test-dir $(BUILD)-aarch64 --output-on-failure -j2
	WEFT_BUILD=$(BUILD)-aarch64 $(PYTHON) -m pytest -q tests/aarch64

lint: checked-build
	@scripts/install-packages lint
	PYTHON=$(PYTHON) scripts/lint $(BUILD)

format:
	git ls-files -coz --exclude-standard '*.c' '*.h' '*.cpp' | xargs -0 clang-format -i

bench: checked-build
	@scripts/install-packages bench
	WEFT_BUILD=$(BUILD) $(PYTHON) bench/run.py $(ONLY)

install: all
	umask 022 && DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"

uninstall:
	sed 's|^|$(DESTDIR)|' $(BUILD)/install_manifest.txt | xargs -d '\n' rm -f

.PHONY: uninstall deb tarball check-minimal check-tarball check-bare-root

deb: all
	@scripts/install-packages packaging
	rm -f $(BUILD)/*.deb
	umask 022 && cd $(BUILD) && cpack

tarball:
	@scripts/install-packages build packaging
	PYTHON=$(PYTHON) scripts/make-tarball $(BUILD)-tarball

# These three are slow, so CI leaves them out. docs/install.md says what they try.
check-minimal:
	@scripts/install-packages build test
	@$(CONFIGURE) -B $(BUILD)-minimal -DWEFT_OPTIONAL=OFF >/dev/null
	$(MAKE) BUILD=$(BUILD)-minimal test

check-tarball: tarball
	@scripts/install-packages test
	PYTHON=$(PYTHON) scripts/check-tarball $(BUILD)-tarball

check-bare-root: deb
	rm -rf --one-file-system $(BUILD)-root
	scripts/check-bare-root "$(abspath $(BUILD)-root)" $(BUILD)/weft_*.deb

clean:
	rm -rf --one-file-system $(BUILD) $(addprefix $(BUILD)-,sanitize aarch64 tarball minimal root)

docs: checked-build
	set -e; for page in schema commands columns; do $(BUILD)/tools/describe_$$page >docs/$$page.md; done
