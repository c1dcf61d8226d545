"""The playground page in a real browser, against llama.cpp and a server that misbehaves."""

import re

import pytest
from playwright.sync_api import expect

from harness import wait_until


@pytest.fixture
def playground(serve, visit):
    def open_page(url):
        page = visit(serve("serve", "--chat", url).url)
        page.get_by_role("tab", name="Playground").click()
        expect(page.get_by_label("Model")).to_be_visible()
        return page

    return open_page


def ask(page, text, model=None):
    """Gives the response's card."""
    cards = page.get_by_role("article", name="Response")
    before = cards.count()
    if model:
        page.get_by_label("Model").select_option(model)
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    page.get_by_label("Message").fill(text)
    page.get_by_label("Message").press("Enter")
    return cards.nth(before)


def figure(card, name):
    return card.locator(f".tiles div:has(dt:text-is('{name}')) dd")


def test_a_real_models_response_carries_its_cost_and_is_on_the_timeline(playground, llama_server):
    page = playground(llama_server.url)
    expect(page.get_by_label("Chat settings")).to_contain_text(f"(pid {llama_server.pid})")
    page.get_by_label("Most tokens").fill("12")
    card = ask(page, "Write a long story about the sea.")
    expect(figure(card, "Tokens")).to_have_text("12")
    expect(figure(card, "First token")).to_have_text(re.compile(r"^[\d.]+ m?s$"))
    expect(figure(card, "Tokens a second")).to_have_text(re.compile(r"^[\d.]+$"))
    expect(card.locator(".answer")).not_to_be_empty()
    expect(card).to_contain_text("It reached the token limit.")
    expect(card.get_by_role("group", name="Memory")).to_contain_text(re.compile(r"\d [MG]iB"))
    expect(card.get_by_role("group", name="CPU")).to_contain_text(re.compile(r"\d%"))
    expect(card.get_by_role("img", name="CPU during the response")).to_be_visible()
    expect(card.get_by_role("group", name="NPU").first).to_contain_text(re.compile("unavailable|%"))
    card.get_by_role("button", name="Show on the timeline").click()
    expect(page.get_by_role("tab", name="Profiling")).to_have_attribute("aria-selected", "true")


def test_the_conversation_is_sent_again_and_output_stays_text(playground, mock_chat_server):
    page = playground(mock_chat_server.url)
    page.get_by_label("Show resource usage").uncheck()
    page.get_by_label("System prompt").fill("Be brief.")
    first = ask(page, "<b>héllo</b> 🚀", "echo")
    expect(first.locator(".answer")).to_have_text("<b>héllo</b> 🚀")
    expect(figure(first, "Tokens")).to_have_text("14")
    expect(first.get_by_role("group")).to_have_count(0)
    second = ask(page, "and markup", "markup")
    expect(second.locator(".answer")).to_contain_text("<script>document.title=1</script>")
    expect(page.get_by_label("Conversation").locator("img, script, b")).to_have_count(0)
    sent = [entry["body"] for entry in mock_chat_server.entries() if "body" in entry][-1]
    assert [(message["role"], message["content"]) for message in sent["messages"]] == [
        ("system", "Be brief."),
        ("user", "<b>héllo</b> 🚀"),
        ("assistant", "<b>héllo</b> 🚀"),
        ("user", "and markup"),
    ]
    third = ask(page, "think", "thinking")
    expect(third.locator("details")).to_contain_text("Let me think.")
    expect(figure(third, "Tokens")).to_contain_text("≈")
    page.get_by_role("button", name="New chat").click()
    expect(page.get_by_role("article")).to_have_count(0)


def test_a_server_that_fails_or_stalls_gets_a_message(playground, mock_chat_server):
    page = playground(mock_chat_server.url)
    cut = ask(page, "one", "cut")
    expect(cut.locator(".answer")).to_have_text("Half of ")
    expect(cut.get_by_role("alert")).to_contain_text("cut off")
    expect(ask(page, "two", "loading").get_by_role("alert")).to_contain_text("Loading model")
    stalled = ask(page, "stop me", "stalled")
    expect(stalled.locator(".answer")).to_have_text("Half of ")
    page.get_by_role("button", name="Stop response").click()
    expect(stalled).to_contain_text("Stopped.")
    wait_until(
        lambda: any("stop me" in str(entry.get("hung_up")) for entry in mock_chat_server.entries())
    )


def test_a_server_that_is_down_is_named(playground, down_chat_url):
    page = playground(down_chat_url)
    expect(page.get_by_label("Chat settings")).to_contain_text(down_chat_url.split("/")[2])
    page.get_by_label("Model").fill("any")
    expect(ask(page, "hello").get_by_role("alert")).to_contain_text(down_chat_url.split("/")[2])


def test_without_a_chat_server_the_page_says_how_to_name_one(serve, visit):
    page = visit(serve("serve").url)
    page.get_by_role("tab", name="Playground").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("inferspy serve --chat")
