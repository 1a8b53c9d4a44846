# packaging/package sets the variables.
name: sfabric
arch: ${ARCH}
version: ${VERSION}
release: 1.slurm${SLURM}
section: admin
maintainer: sfabric
license: GPL-3.0-or-later
description: |-
  Slurm node selection by the bandwidth of the fabric
  The select/cons_tres_fabric plugin, with the sfabric and topo-rebuild programs.
  Installing it changes nothing until slurm.conf names it.

contents:
  - src: build/stage/usr/bin/*
    dst: /usr/bin/
  - src: build/stage/plugins/*
    dst: ${PLUGINS}/
    expand: true
  - src: build/stage/usr/lib/systemd/system/*
    dst: /usr/lib/systemd/system/
  - src: build/stage/usr/share/man/man1/*
    dst: /usr/share/man/man1/
  - src: build/stage/usr/share/bash-completion/completions/*
    dst: /usr/share/bash-completion/completions/
  - src: build/stage/usr/share/fish/vendor_completions.d/*
    dst: /usr/share/fish/vendor_completions.d/
  - src: build/stage/usr/share/zsh/site-functions/*
    dst: /usr/share/zsh/vendor-completions/
    packager: deb
  - src: build/stage/usr/share/zsh/site-functions/*
    dst: /usr/share/zsh/site-functions/
    packager: rpm
  - src: build/stage/usr/share/sfabric
    dst: /usr/share/sfabric
    type: tree
  - src: build/stage/usr/share/doc/sfabric
    dst: /usr/share/doc/sfabric
    type: tree

# A plugin loads only into the Slurm that it was built for, so the package
# manager must refuse to upgrade one without the other.
overrides:
  deb:
    depends:
      - libc6 (>= ${GLIBC})
      - libmunge2
      - ${NEEDS_SLURM}
    suggests:
      - infiniband-diags
  rpm:
    depends:
      - libmunge.so.2()(64bit)
      - libc.so.6(GLIBC_${GLIBC})(64bit)
      - ${NEEDS_SLURM}
    suggests:
      - infiniband-diags
