"""The Tensor Memory view, from the real server down to real debugpy. One run shows it all."""

import asyncio

from support.debugging import debugging
from support.editing import edited
from tensorwise.live.memory.leaks import CODE
from tensorwise.lsp.debugging.memory import MEMORY, MEMORY_SUMMARY, MEMORY_VIEW

# `getattr` hides the model from static analysis.
PROGRAM = """
    import threading, weakref
    import torch
    from support.pretend_allocator import PretendAllocator

    allocator = PretendAllocator()
    nn = getattr(torch, "NN".lower())
    model = nn.Sequential(nn.Linear(256, 256, bias=False), nn.Tanh())
    outputs = []


    def work(ready):
        on_thread = torch.zeros(3 << 10)
        ready.set()
        threading.Event().wait()


    def evaluate():
        for step in range(1, 4):
            outputs.append(model(torch.ones(128, 256)))
            allocator.use(0, allocated=step << 20, reserved=8 << 20)
            pass  # stop


    def pause():
        pass  # stop


    def main():
        deleted = torch.zeros(1)
        alive = weakref.ref(deleted)
        pause()
        del deleted
        assert alive() is None, "it is still referred to"
        scratch = torch.zeros(5 << 10)
        evaluate()
        del scratch
        assert not allocator.trespasses, allocator.trespasses
        local = torch.zeros(7 << 10)
        nn.Sequential(model, nn.Unflatten(1, (1, 256)), nn.Upsample(1 << 45))(torch.ones(64, 256))


    ready = threading.Event()
    threading.Thread(target=work, args=(ready,), daemon=True).start()
    ready.wait()
    main()
"""


def rows(device):
    return {(it.path, it.scope, it.kind): it.size for it in device.holders}


def figures(device):
    return {it.label: (it.size, it.change) for it in device.figures}


async def test_a_leaking_program_to_its_end(tmp_path):
    async with debugging(tmp_path, PROGRAM, exceptions=["uncaught"]) as debug:
        editor = debug.editor
        # Only the survey looks at this stop, and the program checks that its `del` still frees.
        while not debug.session.has_event("stopped", "terminated"):
            await asyncio.sleep(0.02)
        debug.session.wait_for_stop()
        [held] = debug.session.ask("memory_survey")["census"]["holdings"]
        assert held["holders"][-1]["path"] == "deleted"
        debug.resume()

        await debug.stop()
        view = await debug.request(MEMORY_VIEW)
        cuda, cpu = view.devices
        assert figures(cuda)["free"] == ("16.0 GiB", "")
        assert [(it.kind, it.size) for it in cuda.kinds] == [("remainder", "1.0 MiB")]
        assert rows(cpu) == {
            ("model", "program.py", "parameters"): "256.0 KiB",
            ("outputs", "program.py", "activations"): "256.0 KiB",
            ("scratch", "main()", "other"): "20.0 KiB",
            ("on_thread", "work()", "other"): "12.0 KiB",
        }
        assert view.leaks == []
        assert CODE not in await editor.codes("program.py")
        assert "device ID 0" in (await debug.request(MEMORY_SUMMARY)).text

        debug.resume()
        await debug.stop()
        await debug.request(MEMORY)  # The view is hidden at this stop.
        debug.resume()
        await debug.stop()
        view = await debug.request(MEMORY_VIEW)
        cuda, cpu = view.devices
        assert [it.allocated >> 20 for it in cuda.chart] == [1, 2, 3]
        assert figures(cuda)["allocated"] == ("3.0 MiB", "+1.0 MiB")
        assert figures(cpu) == {"in tensors": ("1.0 MiB", "+512.0 KiB")}
        [leak] = view.leaks
        assert (leak.path, leak.places[0].label) == ("outputs", "program.py:19")
        assert "the record of how 3 results were computed (768.0 KiB of tensors)" in leak.text
        debug.select(2)
        assert await debug.request(MEMORY_VIEW) == view

        debug.resume()
        assert await debug.request(MEMORY_VIEW) is None
        await debug.stop()
        text = (await debug.diagnostic("program.py", "Out of memory")).message
        assert text.startswith("Out of memory on cpu: 8192.0 TiB more was needed. The largest")
        assert "`input` in forward(), with 64.0 KiB of saved activations" in text
        assert "`local` in main(), with 28.0 KiB" in text
        assert "1. `outputs` retains the record of how 3 results were computed (768.0 KiB" in text
        assert "of tensors). Use `.detach()` at" in text

        debug.end()
        [diagnostic] = [it for it in await editor.diagnostics("program.py") if it.code == CODE]
        fix = (await editor.actions("program.py", diagnostic.range))[0]
        fixed = edited(editor.texts["program.py"], fix.edit.document_changes[0].edits)
        assert "outputs.append(model(torch.ones(128, 256)).detach())" in fixed
        editor.change("program.py", fixed)
        assert CODE not in await editor.codes("program.py")


async def test_a_leak_in_a_file_that_the_editor_has_elsewhere(tmp_path):
    library = "kept = []\n\ndef keep(loss):\n    kept.append(loss)\n"
    for side in ("local", "remote"):
        (tmp_path / side).mkdir()
        (tmp_path / side / "library.py").write_text(library)
    program = """
        import library, torch
        for _ in range(3):
            library.keep(torch.ones(2, requires_grad=True).exp())
            pass  # stop
    """
    mapping = {"localRoot": str(tmp_path / "local"), "remoteRoot": str(tmp_path / "remote")}
    env = {"PYTHONPATH": mapping["remoteRoot"]}
    async with debugging(tmp_path, program, env=env, pathMappings=[mapping]) as debug:
        for _ in range(2):
            await debug.stop()
            view = await debug.request(MEMORY_VIEW)
            debug.resume()
        assert view.leaks[0].places[0].location.uri == debug.editor.uri("local/library.py")
