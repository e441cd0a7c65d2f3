# Release tooling. GOOS and GOARCH choose the platform. The default on Linux
# links the C library statically, because that reuses the ordinary build cache.
# CGO_ENABLED=0 gives pure Go programs, at the price of a full rebuild.

CHART := deploy/chart
VERSION ?= $(shell sed -n 's/^appVersion: //p' $(CHART)/Chart.yaml)
DIST ?= dist
PROGRAMS ?= $(notdir $(wildcard cmd/*))
IMAGE_REPOSITORY ?= localhost/bridle
HELM ?= helm

.PHONY: images
images: ## Write the OCI images to dist/images/; needs no Docker daemon
	hack/images.sh '$(DIST)' '$(VERSION)' '$(IMAGE_REPOSITORY)' $(filter yunikorn-%,$(PROGRAMS))

.PHONY: dist
dist: ## Write the release archive and its checksum to dist/
	hack/dist.sh '$(DIST)' '$(VERSION)' $(PROGRAMS)

.PHONY: manifest
manifest: ## Render deploy/bridle.yaml from the chart; needs Helm
	HELM='$(HELM)' hack/manifest.sh >deploy/bridle.yaml.new
	mv deploy/bridle.yaml.new deploy/bridle.yaml
