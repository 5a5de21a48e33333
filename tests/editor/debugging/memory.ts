// The Tensor Memory view: figures, holders, a leak with its fix, and the summary.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../harness";
import { editor, find, launchTo, shows, viewShows } from "./driver";

// `getattr` hides the model from static analysis, so the leak is found only by running.
const LEAKING = `import torch
from support import pretend_allocator, pretend_gpu
from torch import nn

pretend_gpu.install()
allocator = pretend_allocator.PretendAllocator()
allocator.show_pretend_devices()
MIB = 1 << 20


def validate(model, batches):
    scores = []
    for step, x in enumerate(batches.values()):
        score = model(x.cuda()).mean()
        scores.append(score)
        allocator.use(0, allocated=(46 + 6 * step) * MIB, reserved=(64 + step // 2 * 20) * MIB)
        print(step)
    return sum(scores) / len(scores)


build = getattr(nn, "SEQUENTIAL".title())
model = build(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 10)).cuda()
optimizer = torch.optim.Adam(model.parameters())
model(torch.randn(4, 1024).cuda()).sum().backward()
optimizer.step()
data = {f"<b>{number}</b>": torch.randn(512, 1024) for number in range(6)}
print(validate(model, data))
`;

export const files = { "leaking.py": LEAKING };

async function setPanes(expanded: boolean, ...titles: string[]): Promise<void> {
  for (const title of titles) {
    const header = find(".sidebar .pane-header").filter({ hasText: new RegExp(`^${title}`, "i") });
    const asWanted = header.and(find(`[aria-expanded="${expanded}"]`));
    await until(asWanted, (moment) => header.click({ position: { x: 10, y: 10 }, ...moment }));
  }
}

export function tests(): void {
  test("Tensor Memory: figures, holders, a leak and its fix", async (context) => {
    const others = ["Variables", "Watch", "Call Stack", "Breakpoints"];
    await launchTo("leaking.py", "print(step)");
    context.after(() => setPanes(true, ...others));
    await setPanes(true, "Tensor Memory");
    await setPanes(false, ...others);
    await viewShows(".device", /^cuda:0 of 16.0 GiB allocated 46.0 MiB reserved 64.0 MiB peak 46/);
    await viewShows("summary", /^optimizer optimizer state 16.2 MiB model parameters 8.1 MiB/);
    assert.equal(await editor.inView(".leak").count(), 0);

    for (const allocated of [52, 58, 64]) {
      await find(".debug-toolbar .codicon-debug-continue").click();
      await viewShows(".figure", new RegExp(`^allocated ${allocated}.0 MiB \\+6.0 MiB`));
    }
    assert.equal(await editor.inView(".chart").first().locator(".stop").count(), 4);
    await viewShows(
      ".leak",
      /^scores grows, and holds the record of how 4 results\b.* leaking.py:15/,
    );
    await editor.inView("summary").filter({ hasText: "parameters" }).click();
    await viewShows(".member", /model\[0\].weight float32\[2048, 1024\] 8.0 MiB/);
    await editor.screenshot("memory-view");
    await editor.inOtherTheme(async () => {
      await editor.inView("summary").filter({ hasText: "data" }).click();
      await viewShows(".member", /data\['<b>0<\/b>'\]/);
      await editor.screenshot("memory-view-other-theme");
    });

    await editor.command("Tensorwise: Show CUDA Memory Summary");
    await shows(".editor-instance .view-lines", /Allocated memory \| 65536 KiB/);
    await editor.screenshot("memory-summary");

    const press = () => editor.inView('button:has-text("Quick Fix")').click();
    await editor.quickFix("Keep only the number in `score", press, "memory-leak-fix");
    await editor.locate("item", "scores.append(score.item())");
    await editor.discard("leaking.py");
    await setPanes(false, "Tensor Memory");
  });
}
