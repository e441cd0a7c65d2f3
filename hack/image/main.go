// Command image packs a directory as a one-layer OCI image archive. The same
// files always give the same bytes. It must not use a daemon or the network.
//
//	image -root DIRECTORY -arch ARCH -name REPOSITORY:TAG -out FILE ENTRYPOINT...
package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	root := flag.String("root", "", "directory with the image's files")
	arch := flag.String("arch", "", "architecture, as in GOARCH")
	reference := flag.String("name", "", "repository:tag")
	out := flag.String("out", "", "archive to write")
	flag.Parse()
	log.SetFlags(0)

	tag, err := name.NewTag(*reference)
	if err != nil {
		log.Fatal(err)
	}
	image, err := newImage(*root, *arch, flag.Args())
	if err != nil {
		log.Fatalf("pack %s: %v", *root, err)
	}
	if err := writeArchive(*out, tag, image); err != nil {
		log.Fatalf("write %s: %v", *out, err)
	}
}

func newImage(root, arch string, entrypoint []string) (v1.Image, error) {
	files, err := pack(os.DirFS(root))
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "4444:4444", Entrypoint: entrypoint},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func writeArchive(file string, tag name.Tag, image v1.Image) (err error) {
	dir, err := os.MkdirTemp("", "image-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	oci, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	err = oci.AppendImage(image, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name":          tag.String(),
		"org.opencontainers.image.ref.name": tag.TagStr(),
	}))
	if err != nil {
		return err
	}
	if err := addDockerManifest(oci, tag, image); err != nil {
		return err
	}
	archive, err := pack(os.DirFS(dir))
	if err != nil {
		return err
	}
	return os.WriteFile(file, archive, 0o644)
}

// addDockerManifest lets `docker load` and `crane push` read the archive too.
func addDockerManifest(oci layout.Path, tag name.Tag, image v1.Image) error {
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	blob := func(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }
	text, err := json.Marshal(tarball.Manifest{{
		Config: blob(manifest.Config), RepoTags: []string{tag.String()}, Layers: []string{blob(manifest.Layers[0])},
	}})
	if err != nil {
		return err
	}
	return oci.WriteFile("manifest.json", text, 0o644)
}

// pack returns a tar file without times or owners, which any user can read whatever the umask was.
func pack(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	err := fs.WalkDir(files, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || file == ".":
			return err
		case entry.IsDir():
			return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: file + "/", Mode: 0o755})
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		data, err := fs.ReadFile(files, file)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: file, Mode: 0o644, Size: int64(len(data))}
		if info.Mode()&0o100 != 0 {
			header.Mode = 0o755
		}
		if err := w.WriteHeader(header); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		_, err = w.Write(data)
		return err
	})
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}
