"""Small GraphDefs in protobuf's text format."""


def node(name, op, *inputs, **attributes):
    edges = "".join(f' input: "{source}"' for source in inputs)
    entries = "".join(f' attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attributes.items())
    return f'node {{ name: "{name}" op: "{op}"{edges}{entries} }}\n'


def dims(*sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def placeholder(name, *sizes, dtype="DT_FLOAT"):
    return node(name, "Placeholder", dtype=f"type: {dtype}", shape=f"shape {{ {dims(*sizes)} }}")


def constant(name, *values):
    listed = " ".join(f"float_val: {value}" for value in values)
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ {dims(len(values))} }} {listed} }}"
    return node(name, "Const", dtype="type: DT_FLOAT", value=tensor)


def filled(name, dtype, value, *sizes):
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims(*sizes)} }} {value} }}"
    return node(name, "Const", dtype=f"type: {dtype}", value=tensor)


def integers(name, *values):
    return filled(name, "DT_INT32", f"int_val: {list(values)}", len(values))


def save(folder, *nodes, name="graph.pbtxt"):
    (folder / name).write_text("".join(nodes))
    return folder / name
