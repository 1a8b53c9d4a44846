# Waits until the cluster's owner closes standard input or dies, then ends the
# cluster's processes and removes its folder, $1. slurmstepd and daemonized
# daemons leave their parent and session, so they are known by the library that
# only this cluster preloads, and jobs by its slurm.conf.
trap '' HUP INT TERM
read -r _

processes() {
	grep -lsF "$1/loopback.so" /proc/[0-9]*/maps
	grep -lszxF "SLURM_CONF=$1/slurm.conf" /proc/[0-9]*/environ | xargs -r grep -lsz '^SLURMD_NODENAME='
}

sweep() {
	while pids=$(processes "$1" | cut -d/ -f3) && [ -n "$pids" ]; do
		kill -9 $pids 2>/dev/null
	done
	rm -rf "$1"
}

# An interrupted owner may start one more daemon before the folder is gone.
sweep "$1" 2>/dev/null
sweep "$1"
