# `make test-cluster`: a real Slurm and a real Kubernetes control plane, on loopback.

CLUSTER_ROWS ?= 2000000

.PHONY: test-cluster
test-cluster:
	@vendor/install test-cluster
	@PATH="$$PATH:/usr/sbin" TDETL_TEST_KUBERNETES=$(TOOLS)/test-cluster/bin TDETL_TEST_ROWS=$(CLUSTER_ROWS) \
		$(MAKE) --no-print-directory test SPEC="$(or $(SPEC),$(wildcard tests/cluster/*_spec.lua))"
