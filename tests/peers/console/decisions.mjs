// Questions and approvals.

import { existsSync, writeFileSync } from "node:fs";
import { api, ask, assert, button, call, centre, checkScreen, isInView, once, play, prompt, read, sees, sleep, start, until, url, write } from "./browser.mjs";

const card = (page, text) => page.getByRole("article").filter({ hasText: text });
const waiting = async () => (await api("interactions")).total;

async function asked(title, ...turns) {
  const before = await waiting();
  const id = await start(title, ...turns);
  await until(async () => (await waiting()) > before);
  return id;
}

await play({
  async unreadClicks(open) {
    await asked("First", [write("a.txt", "a")], [write("later.txt", "x")]);
    for (const name of ["b", "c", "d"]) await asked(name, [write(`${name}.txt`, name)]);
    const page = await open("inbox", { viewport: { width: 1280, height: 1800 } });
    const approve = (file) => button(card(page, file), "Approve");

    await approve("a.txt").click({ trial: true });
    const [first, second] = [await centre(approve("a.txt")), await centre(approve("b.txt"))];
    await page.mouse.dblclick(...first);
    await sees(card(page, "a.txt"), "Approved by admin");
    await card(page, "later.txt").waitFor();
    await page.mouse.click(...first);

    const other = (await api("interactions")).interactions.find(({ question }) => question.includes("b.txt"));
    await api(`interactions/${other.id}`, { approve: false, reason: "Not that one" });
    await sees(card(page, "b.txt"), "Rejected by admin: Not that one");
    await page.mouse.click(...second);

    // Clearing moves the third card to where the first was. The click comes in the frame after.
    await page.evaluate(async ([x, y]) => {
      [...document.querySelectorAll("button")].find((button) => button.textContent === "Clear answered").click();
      await new Promise(requestAnimationFrame);
      const target = document.elementFromPoint(x, y);
      if (target.textContent !== "Approve") throw new Error(`no button has moved there, but ${target.outerHTML}`);
      target.click();
    }, first);
    await sleep(1000);
    assert.equal(await waiting(), 3);

    await card(page, "c.txt").getByLabel("Why not").fill("Use d");
    await button(card(page, "c.txt"), "Reject").click();
    await sees(card(page, "c.txt"), "Rejected by admin: Use d");
    await card(page, "later.txt").getByRole("button", { name: /^Always allow file changes/ }).click();
    await sees(card(page, "later.txt"), "allowed for the session");
    await api(`runs/${(await api("interactions")).interactions[0].run_id}/cancel`, {});
    await sees(card(page, "d.txt"), "Withdrawn");
    await until(() => existsSync("later.txt"));
    assert.deepEqual(["a", "b", "c", "d"].map((name) => existsSync(`${name}.txt`)), [true, false, false, false]);
  },

  async fullInbox(open) {
    await asked("Long", [write("long.txt", "line\n".repeat(300))]);
    const id = await asked("Name", [ask("Which shop?")]);
    const page = await open("inbox");
    const diff = card(page, "long.txt").locator(".diff");
    await diff.evaluate((element) => (element.scrollTop = 2000));
    await page.getByLabel("Your answer").click();
    await page.keyboard.type("The Corner ");
    for (let number = 0; number < 205; number++) await start(`Run ${number}`, [write(`${number}.txt`, "x")]);
    await sees(page, "207 requests wait");
    await page.keyboard.type("Shop");
    await page.keyboard.press("Enter");
    await sees(card(page, "Which shop?"), "Answered by admin: The Corner Shop");
    await until(async () => (await api(`runs/${id}`)).text.includes('"The Corner Shop"'));
    assert.equal(await diff.evaluate((element) => element.scrollTop), 2000);
    await sees(page.getByRole("navigation", { name: "Pages" }), "206");
    await button(page, "Show 7 more requests").click();
    await until(async () => (await page.getByRole("article").count()) === 207);
  },

  async legibleRequests(open) {
    const [family, persian] = ["👨‍👩‍👧 ❤️", "می‌خواهم"];
    await asked("Plan", [call("enter_plan_mode", {})], [call("exit_plan_mode", { plan: "# Steps\n- Read\n- Write &#x202e;hs.a\n" })]);
    await asked("Text", [write("text.txt", `${family}\r\n${persian}\r\nif admin\u202e\u200b\r\n`)]);
    await asked("Script", [write("run.sh", "#!/bin/sh\r\necho\n")]);
    const page = await open("inbox");
    await card(page, "Steps").getByRole("listitem").nth(1).waitFor();
    assert.equal(await card(page, "Steps").getByRole("listitem").nth(1).innerText(), "Write \\u{202e}hs.a");
    assert.deepEqual(await card(page, "run.sh").locator(".added").allInnerTexts(), ["+#!/bin/sh\\r", "+echo"]);
    assert.equal(await card(page, "Steps").locator(".removed").count(), 0);
    assert.deepEqual(await card(page, "text.txt").locator(".added").allInnerTexts(), [`+${family}`, `+${persian}`, "+if admin\\u{202e}\\u{200b}"]);
    await checkScreen(page);

    const approve = button(card(page, "text.txt"), "Approve");
    await until(async () => (await page.keyboard.press("Tab"), approve.evaluate((button) => button === document.activeElement)));
    await until(() => approve.isEnabled());
    await page.keyboard.press("Enter");
    await until(() => page.evaluate(() => document.activeElement.textContent === "Approved by admin."));

    const long = "An option with very many words, and then one word that does not end: " + "x".repeat(120);
    const id = await asked("A long title ".repeat(20), [ask("Which?", [long, "Short"])], [once("go"), read("text.txt")]);
    const phone = await open(id, { viewport: { width: 390, height: 700 }, isMobile: true, hasTouch: true });
    await button(phone, long).waitFor();
    assert.ok(await isInView(phone.getByRole("heading", { level: 1 })));
    await checkScreen(phone);
    await phone.route(`${url}/v1/interactions/*`, (route) => route.abort(), { times: 1 });
    await button(phone, "Short").tap();
    await sees(card(phone, "Which?"), "The server can't be reached.");
    assert.ok(await isInView(phone.getByRole("alert")));
    await button(phone, "Short").tap();
    await sees(phone, "Answered by admin: Short");
    writeFileSync("go", "");
    await phone.getByRole("link", { name: "Runs" }).tap();
    await phone.getByLabel("Search runs").waitFor();
    await checkScreen(phone);
    await phone.close();

    // A follow-up keeps the focus, and its request comes into view below a long answer.
    await page.goto(`${url}/#${await start("Report", [{ say: "A paragraph.\n\n".repeat(60) }])}`);
    const field = await page.getByLabel("Follow up").elementHandle();
    await field.fill(prompt("Save it", [once("save"), write("report.txt", "line\n".repeat(5000))], [ask("Which shelf?")]));
    await page.keyboard.press("Enter");
    await page.getByLabel("Steer the agent").waitFor();
    assert.ok(await field.evaluate((field) => field === document.activeElement));
    writeFileSync("save", "");
    await sees(card(page, "report.txt"), /Only the first 2,000 of 5,00\d lines are shown/);
    assert.ok(await isInView(button(page, "Approve")));

    await page.getByLabel("Why not").fill("Fine by me");
    await page.reload();
    await page.getByRole("button", { name: /^Always allow/ }).click();
    await sees(page, "allowed for the session: Fine by me");
    await sees(page, "A message sent from here does not answer it.");
    await page.getByLabel("Your answer").fill("The top one");
    await button(page, "Answer").click();
    await page.getByLabel("Follow up").waitFor();
    await page.reload();
    await sees(page.locator(".exchange"), "Answered: The top one");
  },
});
