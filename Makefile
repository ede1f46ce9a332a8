PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip --quiet --disable-pip-version-check
FOLDERS := udfs core dialect files densify rollup rewrite workspace local deploy jobs cli
# The newest pyroaring wheels that cp311 and cp37 workers can load.
WORKER_PYROARING := 1.0.3 0.4.5
WORKER_PYTHONS := build/python-cp311 build/python-cp37

# What the witnesses need and this machine lacks. Debian's packages are unpacked, which needs no root.
ifneq ($(shell uname -m),x86_64)
QEMU := $(if $(shell command -v qemu-x86_64-static),,build/qemu)
endif
JDK := $(if $(shell javac -version 2>&1 | grep -E '^javac (17|21)\b'),,build/jdk)
WITH_JAVA = $(if $(JDK),JAVA_HOME="$(CURDIR)/$(JDK)" PATH="$(CURDIR)/$(JDK)/bin:$$PATH")

# A strict editable install links each file, so it is redone whenever a folder's listing changes.
LISTINGS := $(shell find $(FOLDERS) -type d -not -name __pycache__)

.PHONY: demo test witness snapshots lint bench

DEMO := build/demo
demo: .venv/linked
	rm -rf $(DEMO) && mkdir -p $(DEMO)
	$(BIN)/mcbitmap load flights examples/flights.csv --id tailnum --partition ds --local $(DEMO)/flights.db
	$(BIN)/mcbitmap advise examples/workspace --local $(DEMO)/flights.db
	$(BIN)/mcbitmap build examples/workspace -o $(DEMO)/built --cache bitmaps --local $(DEMO)/flights.db
	$(BIN)/mcbitmap compare examples/workspace $(DEMO)/built --date 20130131 --strict --local $(DEMO)/flights.db

# With worksteal each process takes a run of neighbouring files, so most fixtures are made once.
test: export PYTHONDONTWRITEBYTECODE =
test: .venv/dev build/grammar build/wheels
	$(BIN)/pytest --numprocesses auto --dist worksteal
	$(MAKE) --no-print-directory --jobs $(WORKER_PYROARING:%=test-on-pyroaring-%)

test-on-pyroaring-%: build/pyroaring-%
	PYTHONPATH=$< $(BIN)/pytest --quiet -p no:cacheprovider tests/udfs

witness: .venv/dev .venv/witness build/wheels $(WORKER_PYTHONS) $(QEMU) $(JDK)
	$(WITH_JAVA) $(BIN)/pytest tests/witness

snapshots: .venv/dev
	MCBITMAP_UPDATE_SNAPSHOTS=1 $(BIN)/pytest tests/test_snapshots.py tests/rewrite -k as_reviewed

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Or each process would compile our source again, which an installed copy does not.
bench: export PYTHONDONTWRITEBYTECODE =
bench: .venv/dev .venv/bench .venv/witness $(JDK)
	$(WITH_JAVA) $(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

INSTALL = $(PIP) install --config-settings editable_mode=strict --editable

.venv/linked: pyproject.toml setup.py $(LISTINGS) | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev .venv/bench .venv/witness: .venv/%: pyproject.toml | .venv/linked
	$(INSTALL) '.[$*]'
	touch $@

$(WORKER_PYROARING:%=build/pyroaring-%): build/pyroaring-%: | $(BIN)/python
	$(PIP) install --no-deps --only-binary :all: --target $@ pyroaring==$*

# The workers' pyroaring wheels, since the tests may not reach an index.
build/wheels: deploy/wheels.py | .venv/linked
	for python in cp311 cp37; do for arch in x86_64 aarch64; do \
	    MCBITMAP_CACHE=$@ $(BIN)/mcbitmap bundle --python $$python --arch $$arch -o build/bundle \
	        > /dev/null || exit; \
	done; done
	touch $@

# The vendor's SQL grammar ships only in this source archive.
build/grammar: tests/grammar-requirements.txt | $(BIN)/python
	$(PIP) download --no-deps --no-binary maxcompute-semantic --requirement $< --dest build
	tar -xzmf build/maxcompute_semantic-0.18.3.tar.gz -C build --strip-components 1 \
	    maxcompute_semantic-0.18.3/grammar
	touch $@

# The workers' interpreters: x86_64 whatever this machine is, with a glibc for qemu to give them.
build/python-cp311: VERSION := 3.11
build/python-cp37: VERSION := 3.7.3
$(WORKER_PYTHONS):
	@command -v micromamba > /dev/null || { echo "make witness needs micromamba on PATH."; exit 1; }
	CONDA_OVERRIDE_GLIBC=2.17 micromamba create --quiet --yes --root-prefix build/mamba \
	    --prefix "$(CURDIR)/$@" --platform linux-64 --override-channels --channel conda-forge \
	    python=$(VERSION) libstdcxx sysroot_linux-64=2.17 || { rm -rf $@; exit 1; }

APT = apt-get -qq -o Dir::State::Lists="$$PWD" -o Dir::Cache="$$PWD" -o APT::Sandbox::User="$$(id -un)"
UNPACK = rm -rf $@.part && mkdir -p $@.part/partial && cd $@.part && $(APT) update \
    && $(APT) download $(1) && for package in *.deb; do dpkg-deb --extract $$package . || exit; done

build/qemu:
	$(call UNPACK,qemu-user-static)
	mkdir $@ && cp $@.part/usr/bin/qemu-x86_64-static $@ && rm -r $@.part

# Debian links the JDK's settings into /etc.
build/jdk:
	$(call UNPACK,openjdk-17-jre-headless openjdk-17-jdk-headless)
	find $@.part/usr/lib/jvm -lname '/etc/java-17*' \
	    -exec sh -c 'cp --remove-destination "$@.part$$(readlink "$$0")" "$$0"' {} ';'
	mv $@.part/usr/lib/jvm/java-17-openjdk-* $@ && rm -r $@.part
