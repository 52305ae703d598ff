import contextlib
import random

import numpy as np
import pytest
import torch
import transformers
from trainers import tiny
from trainers.tiny import arguments, causal, llama
from transformers import Trainer

import tokenfeed
from tokenfeed import OptionError

Wrapped = tokenfeed.wrap(Trainer)
EXPERTS = {"num_local_experts": 4, "num_key_value_heads": 1, "experts_implementation": "eager"}
# Freshly made, its convolution leaks a thousandth of what its attention carries.
HYBRID = {"num_hidden_layers": 2, "full_attn_idxs": [1], "num_key_value_heads": 1, "initializer_range": 0.02}
HYBRID |= {"hidden_size": 32}


@torch.no_grad()
def one_by_one(model, batch):
    """The logits and the loss that a packed batch's examples give when each is run alone."""
    starts = (batch["position_ids"].flatten() == 0).nonzero().flatten()[1:]
    examples = batch["input_ids"].flatten().tensor_split(starts)
    logits = [model(ids[None]).logits[0] for ids in examples]
    is_real = [bool(ids[0] != tiny.WORDS.index("[PAD]")) for ids in examples]
    scores = torch.cat([rows[:-1] for rows, real in zip(logits, is_real, strict=True) if real])
    targets = torch.cat([ids[1:] for ids, real in zip(examples, is_real, strict=True) if real])
    return torch.cat(logits), torch.nn.functional.cross_entropy(scores, targets)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("kind", ["llama", "gpt2"])
@pytest.mark.parametrize(("trainer_class", "flatten"), [(Wrapped, False), (Wrapped, True), (Trainer, False)])
def test_packed_logits_and_loss_equal_unpacked_ones(
    packed, tmp_path, kind, attention, trainer_class, flatten
):
    model = causal(kind, attn_implementation=attention, num_hidden_layers=2).eval()
    dataset = packed.with_options(flatten=flatten, check_packing=trainer_class is Wrapped)
    trainer = trainer_class(model, arguments(tmp_path), train_dataset=dataset)
    for batch in trainer.get_train_dataloader():
        loss, output = trainer.compute_loss(model, batch, return_outputs=True)
        torch.testing.assert_close(
            (output.logits.flatten(0, 1), loss), one_by_one(model, batch), atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize(("trainer_class", "flatten"), [(Wrapped, False), (Wrapped, True), (Trainer, False)])
def test_a_step_over_all_packed_rows_equals_one_over_all_examples(
    documents, packed, tmp_path, trainer_class, flatten
):
    learnt = []
    for dataset in (documents, packed.with_options(flatten=flatten, check_packing=trainer_class is Wrapped)):
        args = arguments(tmp_path, gradient_accumulation_steps=10, optim="sgd", num_train_epochs=2)
        trainer = trainer_class(llama(), args, train_dataset=dataset)
        learnt.append((trainer.train().training_loss, tiny.weights(trainer.model)))
    torch.testing.assert_close(learnt[0], learnt[1], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("fixed_edges", [False, True])
def test_separated_windows_give_the_logits_of_their_documents_alone(documents, tmp_path, fixed_edges):
    options = {"layout": "window", "max_length": 16, "separate_documents": True, "fixed_edges": fixed_edges}
    model, windows = llama(num_hidden_layers=2).eval(), documents.with_options(**options)
    trainer = Wrapped(model, arguments(tmp_path), train_dataset=windows)
    for batch in trainer.get_train_dataloader():
        loss, output = trainer.compute_loss(model, batch, return_outputs=True)
        alone = one_by_one(model, batch)[0]
        want = alone, torch.nn.functional.cross_entropy(alone, batch["shift_labels"].flatten())
        torch.testing.assert_close((output.logits.flatten(0, 1), loss), want, atol=1e-4, rtol=1e-4)
    assert trainer.train().global_step == len(windows.loader(4, shuffle=True))
    with pytest.raises(OptionError, match="see each other"):
        Wrapped(causal("bloom"), arguments(tmp_path), train_dataset=windows).train()
    with pytest.raises(OptionError, match="nothing tries whether the model"):
        Trainer(llama(), arguments(tmp_path), train_dataset=windows).train()


@pytest.mark.parametrize("flatten", [False, True])
def test_the_keys_reach_the_model_and_predictions_come_by_the_row(packed, tmp_path, flatten):
    model, calls = llama(), []
    model.register_forward_pre_hook(lambda _, args, inputs: calls.append(inputs), with_kwargs=True)
    dataset = packed.with_options(flatten=flatten)
    trainer = Wrapped(model, arguments(tmp_path, gradient_accumulation_steps=2), train_dataset=dataset)
    trainer.train()
    output = trainer.predict(dataset)
    keys = {*packed.column_names, "num_items_in_batch"} - {"shift_labels"}
    assert [set(inputs) for inputs in calls if "labels" in inputs] == [keys] * 8
    everything = next(iter(packed.loader(len(packed))))
    np.testing.assert_array_equal(output.label_ids, everything["labels"])
    np.testing.assert_allclose(
        output.predictions.reshape(-1, 64), one_by_one(model, everything)[0], atol=1e-4
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("llama", {}),
        ("gpt2", {}),
        ("mixtral", EXPERTS),
        ("opt", {"ffn_dim": 8, "word_embed_proj_dim": 8, "init_std": 0.5}),
        ("falcon", {}),
        ("falcon", {"alibi": True}),
        ("bloom", {}),
        ("bert", {}),
        ("bert", {"is_decoder": True}),
        ("roberta", {"is_decoder": True}),
        ("mamba", {}),
        ("rwkv", {"num_hidden_layers": 2}),
        ("lfm2", HYBRID),
    ],
)
def test_just_the_models_that_mix_examples_are_refused(packed, tmp_path, kind, changes, dtype):
    """Which they are changes with each release of transformers, so real rows say what is right."""
    model, batch = causal(kind, **changes).eval().double(), next(iter(packed.loader(4)))
    inputs = {key: value for key, value in batch.items() if "labels" not in key}
    mixes = not torch.allclose(model(**inputs).logits.flatten(0, 1), one_by_one(model, batch)[0], atol=1e-5)
    assert mixes or kind not in ("mamba", "rwkv", "lfm2")
    trainer = Wrapped(model.to(dtype), arguments(tmp_path, max_steps=2), train_dataset=packed)
    for run in (trainer.train, lambda: trainer.evaluate(packed)):
        if mixes:
            with pytest.raises(OptionError, match=r"the model .* packed row.*\nhint: "):
                run()
        else:
            run()
    # In half precision the hybrid's leak rounds to nothing until it has taken a step.
    assert trainer.state.global_step <= (kind == "lfm2") if mixes else trainer.state.global_step == 2


def test_the_trial_uses_only_the_keys_that_batches_have(packed, tmp_path):
    bare = packed.with_options(keys=["input_ids", "labels"])
    with pytest.raises(OptionError, match="see each other"):
        Wrapped(llama(), arguments(tmp_path), train_dataset=bare).train()
    tokenfeed.wrap(Trainer, check_packing=False)(llama(), arguments(tmp_path), train_dataset=bare).train()
    Wrapped(llama(), arguments(tmp_path), train_dataset=bare.with_options(check_packing=False)).train()


def test_a_leak_that_starts_at_zero_is_found_later(packed, tmp_path):
    model = causal("mamba")
    torch.nn.init.zeros_(model.backbone.layers[0].mixer.out_proj.weight)
    trainer = Wrapped(model, arguments(tmp_path), train_dataset=packed)
    with pytest.raises(OptionError, match="see each other"):
        trainer.train()
    assert trainer.state.global_step == 1


def leak_from(model, opens):
    """Adds each token's embedding to the next one's, scaled by what `opens` returns."""
    table = model.get_input_embeddings()
    table.register_forward_hook(lambda _, ids, embedded: embedded + opens() * embedded.roll(1, 1))


@pytest.mark.parametrize(("opening", "steps", "found"), [(1, 1, 1), (2, 3, 3), (5, 20, 16), (65, 66, 66)])
def test_a_leak_that_opens_at_any_step_is_refused(packed, tmp_path, opening, steps, found):
    trainer = Wrapped(llama(), arguments(tmp_path, max_steps=steps), train_dataset=packed)
    leak_from(trainer.model, lambda: trainer.state.global_step >= opening)
    with pytest.raises(OptionError, match="see each other"):
        trainer.train()
    assert trainer.state.global_step == found


def test_a_run_that_stops_early_is_tried_at_its_end(packed, tmp_path):
    class Stop(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            control.should_training_stop = state.global_step == 3

    trainer = Wrapped(llama(), arguments(tmp_path, max_steps=50), train_dataset=packed, callbacks=[Stop()])
    leak_from(trainer.model, lambda: trainer.state.global_step >= 2)
    with pytest.raises(OptionError, match="see each other"):
        trainer.train()


@pytest.mark.filterwarnings("error:.*trial")
@pytest.mark.parametrize("leak", [0, 1e-4])
def test_a_leak_is_told_from_rounding_that_is_larger(packed, tmp_path, leak):
    def round_by_batch(_head, _hidden, logits):
        """As with experts, the error depends on all tokens of the batch."""
        chances = torch.Generator().manual_seed(int(logits.detach().abs().sum() * 1000))
        return logits + 1e-3 * torch.randn(logits.shape, generator=chances)

    trainer = Wrapped(llama(), arguments(tmp_path, max_steps=2), train_dataset=packed)
    trainer.model.lm_head.register_forward_hook(round_by_batch)
    leak_from(trainer.model, lambda: leak)
    for run in (trainer.train, lambda: trainer.evaluate(packed)):
        with pytest.raises(OptionError, match="see each other") if leak else contextlib.nullcontext():
            run()
    assert trainer.state.global_step == (0 if leak else 2)


def test_a_mask_that_joins_examples_is_tried_too(packed, tmp_path):
    class Masking(Wrapped):
        def get_batch_samples(self, *args):
            batches, count = super().get_batch_samples(*args)
            return [batch | {"attention_mask": torch.ones_like(batch["labels"])} for batch in batches], count

    with pytest.raises(OptionError, match="see each other"):
        Masking(llama(), arguments(tmp_path), train_dataset=packed).train()


def test_a_loader_that_a_subclass_makes_is_tried_too(packed, tmp_path):
    class Own(Trainer):
        def get_train_dataloader(self, *_):
            return packed.loader(4)

        get_eval_dataloader = get_train_dataloader

    trainer = tokenfeed.wrap(Own)(causal("mamba"), arguments(tmp_path), None, packed, packed)
    for run in (trainer.train, trainer.evaluate):
        with pytest.raises(OptionError, match="see each other"):
            run()


def test_a_model_that_cannot_be_tried_is_refused(packed, tmp_path):
    class OnlyLoss(torch.nn.Embedding):
        def forward(self, input_ids, labels=None):
            return {"loss": super().forward(input_ids).mean()}

    with pytest.raises(OptionError, match=r"no logits.*\nhint: .*check_packing=False"):
        Wrapped(OnlyLoss(64, 1), arguments(tmp_path), train_dataset=packed).train()


@pytest.mark.parametrize("changes", [{}, {"gradient_checkpointing": True, "bf16": True}])
def test_the_trial_leaves_no_trace(packed, tmp_path, changes):
    def disturb(module, _):
        module.noise += random.random() + np.random.rand() + torch.rand(())

    results = []
    for checks in (True, False):
        model = causal("gpt2")
        model.register_buffer("noise", torch.zeros(()))
        model.register_forward_pre_hook(disturb)
        kind = tokenfeed.wrap(Trainer, check_packing=checks)
        kind(model, arguments(tmp_path, **changes), train_dataset=packed).train()
        results.append((tiny.weights(model), model.noise, [module.training for module in model.modules()]))
    torch.testing.assert_close(results[0], results[1], atol=0, rtol=0)


def test_a_packed_run_resumes_exactly(packed, tmp_path):
    def make(**changes):
        return Wrapped(causal("gpt2"), arguments(tmp_path, num_train_epochs=2, **changes), None, packed)

    tiny.check_resumes(make, tmp_path, 5)


def test_stock_trainer_may_not_add_an_attention_mask(packed, tmp_path):
    given = {"train_dataset": packed.with_options(check_packing=False), "processing_class": packed.tokenizer}
    with pytest.raises(OptionError, match=r"would add an attention_mask.*\nhint: .*default_data_collator"):
        Trainer(llama(), arguments(tmp_path), **given).train()
    trainer = Trainer(llama(), arguments(tmp_path), transformers.default_data_collator, **given)
    assert "attention_mask" not in next(iter(trainer.get_train_dataloader()))
