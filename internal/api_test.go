package internal_test

import (
	"go/ast"
	"go/build"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// publicAPI lists all that other programs may use. A release promises each name.
func publicAPI() map[string][]string {
	return map[string][]string{
		"pkg/shim":         {"Main", "Option", "PluginMain", "WithPlugin"},
		"pkg/plugin/store": {"New", "Store", "Store.Get", "Store.Invalidate"},
	}
}

func TestOnlyThePublicAPIIsForImport(t *testing.T) {
	got := map[string][]string{}
	err := fs.WalkDir(os.DirFS(".."), "pkg", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		pkg := readDoc(t, path.Join("..", dir))
		if pkg != nil && !strings.Contains(strings.Join(strings.Fields(pkg.Doc), " "), "not for import") {
			got[dir] = exported(pkg)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if !maps.EqualFunc(got, publicAPI(), slices.Equal) {
		t.Errorf("the packages whose doc comment lacks \"not for import\" export\n%v, want\n%v", got, publicAPI())
	}
}

// readDoc returns nil for a directory without a package.
func readDoc(t *testing.T, dir string) *doc.Package {
	found, _ := build.ImportDir(dir, 0) // TestImportsPointDown reports the error.
	if len(found.GoFiles) == 0 {
		return nil
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range found.GoFiles {
		file, err := parser.ParseFile(positions, path.Join(dir, name), nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	pkg, err := doc.NewFromFiles(positions, files, dir)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func exported(pkg *doc.Package) []string {
	var names []string
	values, funcs := slices.Concat(pkg.Consts, pkg.Vars), pkg.Funcs
	for _, typ := range pkg.Types {
		names = append(names, typ.Name)
		values, funcs = slices.Concat(values, typ.Consts, typ.Vars), slices.Concat(funcs, typ.Funcs)
		for _, method := range typ.Methods {
			names = append(names, typ.Name+"."+method.Name)
		}
	}
	for _, value := range values {
		names = append(names, value.Names...)
	}
	for _, f := range funcs {
		names = append(names, f.Name)
	}
	slices.Sort(names)
	return names
}
