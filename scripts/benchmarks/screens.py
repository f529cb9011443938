"""Pictures to measure on: real desktops, and rendered pages whose text is known."""

import contextlib
import html
import os
import random
import shutil
import subprocess
import tempfile
import time

import cv2
import mss
import numpy as np
from playwright.sync_api import sync_playwright

from support.desktop import Display

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
FONTS = [
    "DejaVu Sans",
    "DejaVu Serif",
    "DejaVu Sans Mono",
    "Liberation Sans",
    "Liberation Serif",
    "WenQuanYi Micro Hei",
]
ENGLISH = """Account Apply Archive Balance Cancel Close Continue Copy Delete details Download Edit Export File
folder General Help History Import invoice Language level Message Network Open Options Password Preview
Print Profile quality Quantity Refresh report Restore revenue Save Search Settings Show Status Total
Update Volume window""".split()  # noqa: SIM905
CHINESE = "设置 保存 取消 确定 显示 详细信息 文件 编辑 帮助 网络 账户 密码 下载 更新 历史记录 数量 等级 领取奖励 开始游戏".split()  # noqa: SIM905


def desktop(width, height):
    """Chromium's settings, a text editor and a calculator, under a window manager."""
    scale = height // 1080
    with contextlib.ExitStack() as stack:
        display = stack.enter_context(
            contextlib.closing(Display(manager=True, size=f"{width}x{height}"))
        )
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        environment = os.environ | display.environment | {"GDK_SCALE": str(scale), "HOME": home}
        playwright = stack.enter_context(sync_playwright())
        options = [*QUIET.split(), "--window-position=0,0", "--window-size=1150,1050"]
        browser = playwright.chromium.launch_persistent_context(
            home,
            no_viewport=True,
            executable_path=shutil.which("chromium"),
            headless=False,
            args=options,
            env=environment,
        )
        stack.callback(browser.close)
        browser.pages[0].goto("chrome://settings/appearance")
        for command in (["galculator"], ["mousepad", __file__]):
            process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            time.sleep(2)
        with mss.MSS(display=display.environment["DISPLAY"]) as screen:
            return np.array(screen.grab(screen.monitors[0]))[..., :3].copy()


def _label(chance, font):
    if "WenQuanYi" in font:
        return "".join(chance.sample(CHINESE, chance.randint(1, 2)))
    number = chance.choice(
        [
            f"{chance.randint(0, 999)}",
            f"{chance.uniform(0, 9999):,.2f}",
            f"{chance.randint(1, 99)}%",
        ]
    )
    return " ".join(
        chance.sample(ENGLISH, chance.randint(1, 3)) + [number] * (chance.random() < 0.35)
    )


@contextlib.contextmanager
def pages():
    """Yields `render(seed, width, height, labels)`, which gives a picture and each label's text, size and box."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET.split()
        )

        def render(seed, width, height, labels, first=None):
            chance, parts = random.Random(seed), []
            for number in range(labels):
                font, tag = chance.choice(FONTS), chance.choice(["span", "span", "button", "a"])
                size, text = (
                    chance.choice([10, 11, 12, 13, 14, 16, 20, 28, 40]),
                    _label(chance, font),
                )
                text = first if first and number == 0 else text
                style = f"font: {size}px '{font}'; margin: {chance.randint(6, 20)}px {size + chance.randint(14, 50)}px"
                style += "; width: 300px" * (number == 0)
                parts.append(f'<{tag} href="#" style="{style}"><b>{html.escape(text)}</b></{tag}>')
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_content(
                f"<style>:root {{color-scheme: {['light', 'dark'][seed % 2]}}} b {{font-weight: inherit; white-space: pre}}"
                "body {display: flex; flex-wrap: wrap; align-items: center; overflow: hidden}</style>"
                + "".join(parts)
            )
            truth = page.evaluate(
                """[...document.querySelectorAll('b')].map(b => {
                    const r = b.getBoundingClientRect()
                    return [b.textContent, parseInt(getComputedStyle(b).fontSize), [r.x, r.y, r.width, r.height]]})"""
            )
            picture = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
            page.close()
            return picture, [label for label in truth if label[2][1] + label[2][3] < height]

        yield render
        browser.close()
