"""`LearnedRates` wherever a PyTorch optimiser can stand."""

import copy
import io
from functools import partial

import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler

from metacl import InputError, LearnedRates
from metacl.errors import MetaclWarning
from metacl.rates import FixedRates
from tests.rates.problems import assert_same_weights, fit, loss_at, network, train

both_policies = pytest.mark.parametrize(
    "make",
    [
        partial(LearnedRates, total_steps=60, window=4, hidden=4),
        partial(LearnedRates, policy="paper", update="adam", initial=0.01, window=4, hidden=4),
    ],
    ids=["bounded", "paper"],
)


def trained(make, steps=12):
    model = network()
    return fit(model, make(model), range(steps))


@both_policies
def test_a_module_its_parameters_and_their_groups_train_alike(make):
    expected = trained(make, 60)
    assert loss_at(expected, -1, 500) < 0.5 * loss_at(network(), -1, 500)
    forms = {
        ("group 0", "group 1"): nn.Module.parameters,
        ("0", "2"): nn.Module.named_parameters,
        ("first", "group 1"): lambda m: [
            {"params": m[0].parameters(), "name": "first"},
            {"params": m[2].named_parameters()},
        ],
    }
    for names, form in forms.items():
        model = network()
        optimizer = make(form(model))
        assert isinstance(optimizer, torch.optim.Optimizer)
        assert tuple(optimizer.groups) == names
        assert_same_weights(fit(model, optimizer, range(60)), expected)


def test_a_groups_lr_is_where_it_starts_and_0_keeps_it_still():
    model = network()
    groups = [{"params": model[0].weight, "lr": 0.02}, {"params": model[2].weight, "lr": 0}]
    optimizer = LearnedRates(groups, initial=0.5)
    fit(model, optimizer, range(3))
    assert optimizer.rates[0] == pytest.approx(0.02)
    assert torch.equal(model[2].weight, network()[2].weight)
    assert groups[0]["lr"] == 0.02


@both_policies
def test_a_closure_is_called_for_the_gradients_and_its_loss_is_returned(make):
    model = network()
    optimizer = make(model)

    def closure(step):
        optimizer.zero_grad()
        loss = loss_at(model, step)
        loss.backward()
        return loss

    for step in range(0, 12, 2):
        expected = loss_at(model, step)
        assert optimizer.step(partial(closure, step)) == expected
        with torch.no_grad():
            optimizer.step(closure=partial(closure, step + 1))
    assert_same_weights(model, trained(make))


@pytest.mark.parametrize(
    "schedule",
    [
        lambda optimizer, _: lr_scheduler.StepLR(optimizer, 3, 0.5),
        lambda optimizer, _: lr_scheduler.CosineAnnealingLR(optimizer, 9),
        lambda optimizer, _: lr_scheduler.LambdaLR(optimizer, lambda step: step / 9),
        lambda optimizer, peak: lr_scheduler.OneCycleLR(optimizer, peak, 10),
    ],
)
@pytest.mark.parametrize(("update", "peer"), [("sgd", torch.optim.SGD), ("adam", torch.optim.Adam)])
@pytest.mark.filterwarnings("error")
def test_a_scheduler_multiplies_the_rates_as_it_would_pytorchs(update, peer, schedule):
    model, expected = network(), network()
    ours, theirs = LearnedRates(model, update, 0.05), peer(expected.parameters(), 0.05)
    fit(model, ours, range(9), schedule(ours, 1.0))
    fit(expected, theirs, range(9), schedule(theirs, 0.05))
    assert_same_weights(model, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("update", "peer"), [("sgd", torch.optim.SGD), ("adam", torch.optim.AdamW)]
)
def test_weight_decay_is_decoupled_and_a_group_may_set_its_own(update, peer):
    def groups(model):
        return [
            {"params": model[0].parameters()},
            {"params": model[2].parameters(), "weight_decay": 0.0},
        ]

    model, expected = network(), network()
    fit(model, LearnedRates(groups(model), update, 0.05, weight_decay=0.5), range(9))
    fit(expected, peer(groups(expected), 0.05, weight_decay=0.5), range(9))
    assert_same_weights(model, expected, atol=1e-5)


@pytest.mark.parametrize("form", [lambda table: table, nn.Module.parameters])
def test_weight_decay_reaches_the_unused_rows_of_a_sparse_table(form):
    table = nn.Embedding(3, 2, sparse=True)
    unused = table.weight[2].detach().clone()
    optimizer = LearnedRates(form(table), "adam", 0.1, weight_decay=0.5)
    table(torch.tensor([0])).sum().backward()
    optimizer.step()
    torch.testing.assert_close(table.weight[2], 0.95 * unused)


@both_policies
def test_a_grad_scaler_changes_nothing_and_skips_an_overflow(make):
    model, scaler = network(), torch.amp.GradScaler("cpu")
    optimizer = make(model)
    for step in [*range(6), None, *range(6, 12)]:
        optimizer.zero_grad()
        scaler.scale(loss_at(model, step or 0) * (torch.inf if step is None else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
    assert (optimizer.steps, optimizer.undone) == (12, 0)
    assert_same_weights(model, trained(make))


@both_policies
def test_accumulated_and_clipped_gradients_are_the_ones_used(make):
    model, expected = network(), network()
    ours, plain = make(model), make(expected)
    for step in range(12):
        for half in (2 * step, 2 * step + 1):
            loss_at(model, half).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.01)
        ours.step()
        ours.zero_grad(set_to_none=False)

        total = loss_at(expected, 2 * step) + loss_at(expected, 2 * step + 1)
        gradients = torch.autograd.grad(total, list(expected.parameters()))
        norm = nn.utils.get_total_norm(gradients)
        for weight, gradient in zip(expected.parameters(), gradients, strict=True):
            weight.grad = gradient * 0.01 / (norm + 1e-6)
        plain.step()
    assert_same_weights(model, expected, atol=1e-4)


def through_a_file(state):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize(
    "make",
    [
        partial(LearnedRates, total_steps=12, hidden=4),
        partial(LearnedRates, policy="paper", update="adam", hidden=4),
        partial(LearnedRates, update="adam", hidden=4, mode="restart", warmup=3),
        partial(FixedRates, update="rmsprop"),
    ],
)
def test_a_state_saved_at_every_step_gives_the_unbroken_run(make):
    def step(model, optimizer, number):
        train(optimizer, [lambda: loss_at(model, number) * (torch.nan if number == 4 else 1)])

    expected, model = network(), network()
    unbroken, optimizer = make(expected, window=3), make(model, window=3)
    for number in range(12):
        step(expected, unbroken, number)
        weights, state = through_a_file([model.state_dict(), optimizer.state_dict()])
        model = network(seed=1)
        optimizer = make(model, window=3)
        optimizer.load_state_dict(state)
        model.load_state_dict(weights)
        step(model, optimizer, number)
    assert optimizer.undone == 1
    assert_same_weights(model, expected)


def test_an_exact_window_saved_half_way_learns_from_its_slopes():
    model = network()
    losses = [partial(loss_at, model, step) for step in range(4)]
    reference = network()
    first_order = LearnedRates(reference, window=4, policy="paper")
    train(first_order, [partial(loss_at, reference, step) for step in range(4)])
    before, after = (LearnedRates(model, window=4, gradient="exact") for _ in range(2))
    train(before, losses[:2])
    after.load_state_dict(through_a_file(before.state_dict()))
    train(after, losses[2:])
    torch.testing.assert_close(after.hypergradient, first_order.hypergradient)


@both_policies
def test_a_deep_copy_goes_on_by_itself(make):
    model = network()
    optimizer = make(model)
    fit(model, optimizer, range(6))
    copies = copy.deepcopy((model, optimizer))
    assert_same_weights(fit(*copies, range(6, 12)), trained(make))
    assert_same_weights(model, trained(make, 6))


@both_policies
def test_without_a_loss_a_nan_is_still_undone(make):
    model = network()
    optimizer = make(model)
    expected = copy.deepcopy(fit(model, optimizer, range(4)))
    fit(model, optimizer, range(4, 11))
    model[0].weight.grad.fill_(torch.nan)
    optimizer.step()
    assert optimizer.undone == 1
    assert_same_weights(model, expected)


def test_the_rates_fall_evenly_to_0_and_steps_past_the_total_are_warned_of():
    model, rates = network(), []
    optimizer = LearnedRates(model, initial=0.01, total_steps=4)
    for step in range(4):
        fit(model, optimizer, [step])
        rates.append(optimizer.rates[0].item())
    assert rates == pytest.approx([0.01, 0.0075, 0.005, 0.0025])
    expected = copy.deepcopy(model)
    with pytest.warns(MetaclWarning, match="total_steps is 4"):
        assert_same_weights(fit(model, optimizer, range(2)), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mode": "restarts"}, "unknown mode 'restarts'; did you mean 'restart'"),
        ({"gradient": "Exact"}, "unknown gradient 'Exact'; did you mean 'exact'"),
        ({"policy": "papers"}, "unknown policy"),
        ({"update": "Adam"}, "unknown optimiser"),
        ({"policy": "bounded", "mode": "restart"}, "belong to the paper policy"),
        ({"policy": "bounded", "window": 1}, "at least two updates"),
        ({"policy": "paper", "window": 0}, "at least one update"),
        ({"total_steps": 0}, "total_steps must be at least 1"),
        ({"initial": 2}, "between 0 and 1"),
        ({"weight_decay": -1}, "cannot be negative"),
        ({"gradient": "exact", "weight_decay": 0.1}, "no weight decay"),
    ],
)
def test_a_wrong_setting_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        LearnedRates(network(), **settings)


@pytest.mark.parametrize("settings", [{}, {"initial": 0.1}, {"update": "sgd"}, {"total_steps": 5}])
def test_only_the_policy_chooses_the_policy(settings):
    assert LearnedRates(network(), **settings).policy.name == "bounded"
    assert LearnedRates(network(), policy="paper", **settings).policy.name == "paper"


def test_what_does_not_fit_is_refused():
    model = network()
    optimizer = LearnedRates(model)
    others = {
        "the paper policy, not the bounded": LearnedRates(model, policy="paper"),
        "another optimiser": torch.optim.Adam(model.parameters()),
    }
    for message, other in others.items():
        with pytest.raises(InputError, match=message):
            optimizer.load_state_dict(other.state_dict())
    with pytest.raises(InputError, match="make a new optimiser"):
        optimizer.add_param_group({"params": nn.Linear(1, 1).parameters()})
    with pytest.raises(InputError, match="not str items"):
        LearnedRates(model.state_dict())
    with pytest.raises(InputError, match="no trainable parameters"):
        LearnedRates(model.requires_grad_(False).parameters())


def classifier(bert):
    from transformers import AutoModelForSequenceClassification

    torch.manual_seed(0)
    return AutoModelForSequenceClassification.from_pretrained(bert)


def test_a_hugging_face_model_has_a_group_for_each_layer(bert):
    model = classifier(bert)
    layers = [f"bert.encoder.layer.{number}" for number in range(3)]
    optimizer = LearnedRates(model)
    assert list(optimizer.groups) == ["bert.embeddings", *layers, "bert.pooler", "classifier"]
    assert optimizer.weights == list(model.parameters())


def test_hugging_faces_trainer_trains_and_resumes_in_the_middle_of_a_window(bert, tmp_path):
    from transformers import Trainer, TrainingArguments

    rows = [{"input_ids": [2, 10 + row % 2, 20 + row, 3], "labels": row % 2} for row in range(32)]
    arguments = TrainingArguments(
        tmp_path,
        max_steps=60,
        gradient_accumulation_steps=2,
        lr_scheduler_type="constant",
        save_steps=50,
        use_cpu=True,
        disable_tqdm=True,
    )

    def run(checkpoint=None):
        model = classifier(bert)
        optimizer = LearnedRates(model, window=4, total_steps=60)
        trainer = Trainer(model, arguments, train_dataset=rows, optimizers=(optimizer, None))
        trainer.train(resume_from_checkpoint=checkpoint)
        return model, trainer.predict(rows).predictions.argmax(1).tolist()

    model, predictions = run()
    assert predictions == [row["labels"] for row in rows]
    assert_same_weights(run(str(tmp_path / "checkpoint-50"))[0], model)


def test_a_fixed_optimisers_state_of_format_1_is_read():
    model = network()
    old = {
        "rates": torch.tensor([0.1, 0.2]),
        "optimizer": [[[2, {"step": torch.tensor(7.0), "square_avg": torch.ones(3, 16)}]]],
        "snapshots": [*model.parameters()] * 2,
        "undone": [3, 0],
    }
    optimizer = FixedRates(model, "rmsprop")
    optimizer.load_state_dict(old)
    fit(model, optimizer, [0])
    assert [int(optimizer.state[w]["step"]) for w in model.parameters()] == [1, 1, 8, 1]
    assert (optimizer.rates.tolist(), optimizer.undone) == (pytest.approx([0.1, 0.2]), 3)
