/*
 * Preloaded into the private cluster's programs. Slurm listens on every
 * interface or on the address of the host's name, and has no setting that keeps
 * it on loopback or lets two controllers share a machine.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG addr, socklen_t size)
{
	const char *own = getenv("CLUSTER_ADDRESS");
	struct sockaddr_in local;

	if (addr.__sockaddr__->sa_family != AF_INET ||
	    addr.__sockaddr_in__->sin_addr.s_addr != INADDR_ANY)
		return syscall(SYS_bind, fd, addr.__sockaddr__, size);
	local = *addr.__sockaddr_in__;
	local.sin_addr.s_addr = inet_addr(own ? own : "127.0.0.1");
	return syscall(SYS_bind, fd, &local, sizeof(local));
}

int gethostname(char *name, size_t size)
{
	const char *own = getenv("CLUSTER_HOSTNAME");
	struct utsname real;

	if (uname(&real))
		return -1;
	snprintf(name, size, "%s", own ? own : real.nodename);
	return 0;
}
