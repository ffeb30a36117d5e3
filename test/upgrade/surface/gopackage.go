package surface

import (
	"go/types"
	"reflect"
	"strings"
)

// AddGoPackage adds a package's exported names with their types. Constants count
// with their values, since those are the annotations that users write.
func (f Facts) AddGoPackage(pkg *types.Package) {
	for _, identifier := range pkg.Scope().Names() {
		object, name := pkg.Scope().Lookup(identifier), pkg.Path()+"."+identifier
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			f.add("%s is the %s constant %s", name, typeText(object.Type()), object.Val().ExactString())
		case *types.Var:
			f.add("%s is a variable of type %s", name, typeText(object.Type()))
		case *types.Func:
			f.add("%s is a %s", name, typeText(object.Type()))
		case *types.TypeName:
			f.addStructure(name, object.Type().Underlying())
			f.addMethods(name, object.Type())
			f.addMethods("*"+name, types.NewPointer(object.Type()))
		}
	}
}

func (f Facts) addStructure(name string, underlying types.Type) {
	fields, isStruct := underlying.(*types.Struct)
	if !isStruct {
		// An interface counts as a whole: one more method breaks its implementations.
		f.add("%s is a type of %s", name, typeText(underlying))
		return
	}
	f.add("%s is a struct", name)
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if !field.Exported() {
			continue
		}
		f.add("%s.%s is a field of type %s", name, field.Name(), typeText(field.Type()))
		if field.Embedded() {
			f.add("%s embeds %s", name, field.Name())
		}
		if key, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ","); key != "" {
			f.add("%s.%s is %q in JSON", name, field.Name(), key)
		}
	}
}

// addMethods leaves out those of an embedded exported type, which answers for them itself.
func (f Facts) addMethods(name string, receiver types.Type) {
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() && !promotedFromExported(method) {
			f.add("(%s).%s is a %s", name, method.Obj().Name(), typeText(method.Type()))
		}
	}
}

func promotedFromExported(method *types.Selection) bool {
	receiver := method.Recv()
	if pointer, ok := receiver.(*types.Pointer); ok {
		receiver = pointer.Elem()
	}
	path := method.Index()
	return len(path) > 1 && receiver.Underlying().(*types.Struct).Field(path[0]).Exported()
}

// typeText spells a type. A function's parameters lose their names, which no caller depends on.
func typeText(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(t, nil)
}

func unnamed(list *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for variable := range list.Variables() {
		variables = append(variables, types.NewParam(variable.Pos(), variable.Pkg(), "", variable.Type()))
	}
	return types.NewTuple(variables...)
}
