// Prints the public interface of a module, in the form that tests/outside/compat/interfaces.py compares.
import { fileURLToPath } from "node:url";
import ts from "typescript";

const entry = process.argv[2] ?? fileURLToPath(new URL("../src/index.ts", import.meta.url));
const options = { strict: true, target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.NodeNext, types: [] };
const program = ts.createProgram([entry], options);
const checker = program.getTypeChecker();
const { ObjectFlags, SymbolFlags, TypeFlags } = ts;

const entries = {};
const schemas = {};
/** @type {Map<ts.Type, string>} */
const names = new Map();

/** @param {ts.Symbol | undefined} symbol */
function isOurs(symbol) {
  const files = symbol?.declarations?.map((declaration) => declaration.getSourceFile()) ?? [];
  return files.some((file) => !file.fileName.includes("/node_modules/"));
}

/** @param {ts.Type} type */
function isNominal(type) {
  const isNamed = Boolean(type.symbol?.flags & (SymbolFlags.Class | SymbolFlags.Interface));
  return isNamed && (!isOurs(type.symbol) || type.getProperties().some((member) => member.flags & SymbolFlags.Method));
}

/** @param {ts.Type} type */
function schemaOf(type) {
  if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) return {};
  if (type.isUnion()) return unionOf(type.types);
  if (type.isStringLiteral()) return { type: "string", enum: [type.value] };
  if (type.flags & TypeFlags.BooleanLike) return { type: "boolean" };
  if (checker.isArrayType(type)) return { type: "array", items: schemaOf(checker.getTypeArguments(type)[0]) };
  if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection))) return { type: checker.typeToString(type) };
  if (type.getCallSignatures().length > 0) return { type: "function" };
  if (isNominal(type)) {
    const [argument] = type.objectFlags & ObjectFlags.Reference ? checker.getTypeArguments(type) : [];
    return { type: type.symbol.name, ...(argument && !isOurs(type.symbol) && { items: schemaOf(argument) }) };
  }
  if (!names.has(type)) {
    const name = `${type.aliasSymbol?.name ?? type.symbol?.declarations?.[0]?.parent.name?.text ?? "object"}.${names.size}`;
    names.set(type, name);
    schemas[name] = objectOf(type);
  }
  return { $ref: `#/components/schemas/${names.get(type)}` };
}

/** @param {ts.Type[]} types */
function unionOf(types) {
  const words = types.filter((type) => type.isStringLiteral()).map((type) => type.value);
  const others = types.filter((type) => !type.isStringLiteral()).map(schemaOf);
  // A boolean is the union of its two values.
  const forms = [...new Map(others.map((form) => [JSON.stringify(form), form])).values()];
  if (words.length > 0) forms.push({ type: "string", enum: words.sort() });
  return forms.length === 1 ? forms[0] : { anyOf: forms };
}

/** @param {ts.Type} type */
function objectOf(type) {
  const members = type.getProperties();
  const values = type.getStringIndexType();
  return {
    type: "object",
    properties: Object.fromEntries(members.map((member) => [member.name, schemaOf(checker.getTypeOfSymbol(member))])),
    required: members.filter((member) => !(member.flags & SymbolFlags.Optional)).map((member) => member.name),
    ...(values && { additionalProperties: schemaOf(values) }),
  };
}

/** @param {ts.Signature} signature */
function callOf(signature) {
  const input = { type: "object", properties: {}, required: [] };
  signature.parameters.forEach((parameter, place) => {
    input.properties[place] = schemaOf(checker.getTypeOfSymbol(parameter));
    if (!checker.isOptionalParameter(parameter.valueDeclaration)) input.required.push(String(place));
  });
  return { input, output: schemaOf(signature.getReturnType()) };
}

/** @param {ts.Symbol} symbol */
function entryOf(symbol) {
  const type = checker.getTypeOfSymbol(symbol);
  const [signature] = [...type.getCallSignatures(), ...type.getConstructSignatures()];
  return signature ? callOf(signature) : { output: schemaOf(type) };
}

/** @param {ts.Type} type */
function basesOf(type) {
  const bases = type.isClassOrInterface() ? checker.getBaseTypes(type) : [];
  return bases.flatMap((base) => [base.symbol.name, ...basesOf(base)]);
}

for (const exported of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))) {
  const { name } = exported;
  const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
  entries[name] = isOurs(symbol) && symbol.flags & SymbolFlags.Value ? entryOf(symbol) : {};
  if (!isOurs(symbol) || !(symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface))) continue;

  const type = checker.getDeclaredTypeOfSymbol(symbol);
  for (const base of basesOf(type)) entries[`${name} as a ${base}`] = {};
  // Plain data is described where a call takes or gives it.
  if (!(symbol.flags & SymbolFlags.Class) && !isNominal(type)) continue;
  for (const member of type.getProperties()) {
    if (isOurs(member) && !member.name.startsWith("#")) entries[`${name}.${member.name}`] = entryOf(member);
  }
  const [item] = checker.getBaseTypes(type).flatMap((base) => base.typeArguments ?? []);
  if (item) entries[`${name}'s items`] = { output: schemaOf(item) };
}
console.log(JSON.stringify({ entries, components: { schemas } }));
