"""The private editor: its edits at any depth, and what freezing names and shares."""

import random

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.edit.editor import Editor, name_in
from tests import models, oracle
from tests.edit.scoped_graphs import feeds, scoped_case
from tests.models import info, model_of

SEEDS = range(12)
X = np.float32([3])


def branch(node, *initializers):
    return om.Graph([node], "branch", [], [info(node.outputs[0])], initializers)


def choice(then, other, output="y"):
    return om.Node("If", ["c"], [output], {"then_branch": then, "else_branch": other})


def choosing(*nodes):
    return model_of(nodes, [info("x"), info("c", [], "bool")], [info("y")])


def both_ways(model):
    return [oracle.checked_run(model, x=X, c=np.array(c))[0].item() for c in (True, False)]


def all_steps(editor):
    return [step for block in editor.blocks() for step in editor.steps(block)]


def steps_of(editor, *op_types):
    """In the order of opening, which is the same for a model and its twin."""
    return sorted(step for step in all_steps(editor) if editor.nodes[step].op_type in op_types)


def assert_edits_agree(seed, edit):
    """The twin has no name to get wrong, so the same edit of it gives the right results."""
    case, given, results = scoped_case(seed), feeds(seed), []
    for model in (case.model, case.twin):
        editor = Editor(model)
        edit(editor, random.Random(seed))
        results.append(oracle.checked_run(editor.freeze(), **given))
    np.testing.assert_array_equal(*results)
    return results[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_inserted_node_reads_an_outer_value_even_where_its_name_was_hidden(seed):
    def add_an_input(editor, chance):
        for step in steps_of(editor, "Add", "Sub", "Sin"):
            node, total = editor.nodes[step], editor.fresh(chance.choice("abc"))
            added = om.Node("Add", [node.inputs[0], chance.choice("ab")], [total])
            editor.insert(added, editor.homes[step], before=step)
            editor.update(step, om.replace(node, inputs=[total, *node.inputs[1:]]))

    found = assert_edits_agree(seed, add_an_input)
    assert not np.array_equal(found, scoped_case(seed).expected(feeds(seed)))


@pytest.mark.parametrize("seed", SEEDS)
def test_erasing_nodes_and_redirecting_their_readers(seed):
    def bypass(editor, chance):
        for step in steps_of(editor, "Add", "Sub", "Sin"):
            node, block = editor.nodes[step], editor.homes[step]
            if node.outputs[0] not in [port.name for port in block.shell.outputs]:
                editor.redirect(node.outputs[0], chance.choice([node.inputs[0], "a", "b"]))
                assert editor.readers(node.outputs[0]) == []
                editor.erase(step)
                assert step not in all_steps(editor)

    assert_edits_agree(seed, bypass)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_readers_stay_right_as_nodes_come_and_go(seed):
    editor, chance = Editor(scoped_case(seed).model), random.Random(seed)
    editor.readers("a")
    for _ in range(6):
        step = chance.choice(all_steps(editor))
        new = choice(*(branch(om.Node("Neg", [x], ["a"])) for x in "bc"), editor.fresh("y"))
        editor.insert(new, editor.homes[step], before=step)
        editor.erase(step)
    for key in {key for node in editor.nodes for key in node.inputs}:
        expected = [step for step in all_steps(editor) if key in editor.nodes[step].inputs]
        assert sorted(editor.readers(key)) == sorted(expected)


def test_the_subgraphs_of_an_inserted_node_read_keys_too():
    hiding = branch(om.Node("Neg", ["x"], ["t"]), om.Tensor.from_numpy(np.float32([10]), "x"))
    editor = Editor(choosing(choice(hiding, hiding)))
    for step in steps_of(editor, "Neg"):
        node, inner = editor.nodes[step], editor.nodes[step].inputs[0]
        difference = branch(om.Node("Sub", [inner, "x"], ["t"]))
        added = choice(difference, difference, editor.fresh(inner))
        editor.insert(added, editor.homes[step], before=step)
        editor.update(step, om.replace(node, inputs=added.outputs))
    assert both_ways(editor.freeze()) == [-7, -7]


def test_a_key_that_is_made_from_another_becomes_a_plain_name():
    hiding = branch(om.Node("Neg", ["x"], ["t"]), om.Tensor.from_numpy(X, "x"))
    editor = Editor(choosing(choice(hiding, hiding)))
    editor.insert(om.Node("Abs", ["x"], [editor.fresh(editor.nodes[1].inputs[0])]), editor.root)
    assert editor.freeze().graph.nodes[-1].outputs == ("x_0",)


def test_inserted_nodes_keep_their_order_around_erased_and_inserted_ones():
    editor = Editor(om.Graph([om.Node(name) for name in "AB"]))
    first = editor.insert(om.Node("C"), editor.root, before=1)
    editor.insert(om.Node("D"), editor.root, before=1)
    editor.insert(om.Node("E"), editor.root, before=first)
    editor.insert(om.Node("F"), editor.root)
    editor.erase(1)
    assert "".join(node.op_type for node in editor.freeze().nodes) == "AECDF"
    editor.arrange(editor.root, editor.steps(editor.root)[:0:-1])
    assert "".join(node.op_type for node in editor.freeze().nodes) == "FDCE"


def test_an_initializer_gives_way_when_its_sibling_starts_to_capture_its_name():
    hiding = branch(om.Node("Neg", ["w"], ["t"]), om.Tensor.from_numpy(np.float32([10]), "w"))
    node = choice(hiding, branch(om.Node("Abs", ["x"], ["e"])))
    model = choosing(om.Node("Add", ["x", "x"], ["w"]), node)
    assert both_ways(model) == [-10, 3]
    editor = Editor(model)
    (step,) = steps_of(editor, "Abs")
    editor.update(step, om.replace(editor.nodes[step], inputs=["w"]))
    assert both_ways(editor.freeze()) == [-10, 6]


def test_a_branch_may_go_on_naming_its_result_as_its_node_does():
    node = choice(*(branch(om.Node(op_type, ["x"], ["y"])) for op_type in ("Neg", "Abs")))
    pruned = om.prune(choosing(om.Node("Exp", ["x"], ["dead"]), node))
    assert pruned.graph.nodes == (node,)
    assert both_ways(pruned) == [-3, 3]


@pytest.mark.parametrize("seed", SEEDS)
def test_freezing_gives_back_the_same_object_if_nothing_differs(seed):
    model = scoped_case(seed).model
    editor = Editor(model)
    assert editor.freeze() is model
    editor.rename("a", "a")
    assert editor.freeze() is model


@pytest.mark.parametrize("seed", SEEDS)
def test_freezing_copies_only_the_nodes_around_a_change(seed):
    model = scoped_case(seed).twin
    editor = Editor(model)
    step = steps_of(editor, "Add", "Sub", "Sin")[-1]
    editor.update(step, om.replace(editor.nodes[step], doc_string="changed"))
    before = {id(part) for kind in (om.Node, om.Tensor) for part in om.walk(model, kind)}
    for node in om.walk(result := editor.freeze(), om.Node):
        assert (id(node) in before) != any(inner.doc_string for inner in om.walk(node, om.Node))
    assert before.issuperset(map(id, om.walk(result, om.Tensor)))
    assert result.graph.inputs is model.graph.inputs


def test_freezing_shares_a_body_whose_names_hide_others():
    hiding = branch(om.Node("Neg", ["x"], ["t"]), om.Tensor.from_numpy(X, "x"))
    model = choosing(om.Node("Exp", ["x"], ["dead"]), choice(hiding, hiding))
    editor = Editor(model)
    assert [name_in(editor.nodes[step].inputs[0]) for step in (2, 3)] == ["x", "x"]
    assert editor.readers("x") == [0]
    editor.erase(0)
    assert editor.freeze().graph.nodes[0] is model.graph.nodes[1]


def test_editing_goes_on_after_freezing_and_leaves_the_result_alone():
    editor = Editor(models.branching())
    editor.redirect("b", "a")
    stored = om.dumps(first := editor.freeze())
    editor.redirect("a", "x")
    inputs = {name for node in om.walk(editor.freeze(), om.Node) for name in node.inputs}
    assert inputs.isdisjoint("ab")
    assert om.dumps(first) == stored


@pytest.mark.parametrize("seed", range(20))
def test_the_producers_stay_true_through_edits(seed):
    chance = random.Random(seed)
    branch = om.Graph([om.Node("Neg", ["x"], ["t"])], outputs=[om.ValueInfo("t")])
    branches = {"then_branch": branch, "else_branch": branch}
    editor = Editor(om.Graph([om.Node("If", ["x"], ["y", ""], branches)]))
    index = editor.producers
    for _ in range(30):
        steps, outputs = all_steps(editor), [editor.fresh("v"), ""]
        action = chance.choice(["insert", "update", "erase"]) if steps else "insert"
        if action == "insert":
            inner = branches if chance.random() < 0.5 else {}
            editor.insert(om.Node("If", ["x"], outputs, inner), editor.root)
        elif action == "update":
            step = chance.choice(steps)
            editor.update(step, om.replace(editor.nodes[step], outputs=outputs))
        else:
            editor.erase(chance.choice(steps))
        assert index == {k: x for b in editor.blocks() for k, x in editor.made_in(b).items()}
