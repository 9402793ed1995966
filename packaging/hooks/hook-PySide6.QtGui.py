"""PyInstaller's own hook, less the plugins that Triwise never loads. They would bring GTK, QML and networking."""

from pathlib import Path

from PyInstaller.utils.hooks.qt import add_qt6_dependencies

UNUSED_KINDS = {"egldeviceintegrations", "generic", "wayland-graphics-integration-client", "xcbglintegrations"}
UNUSED_PLUGINS = {
    *("qdirect2d", "qeglfs", "qlinuxfb", "qminimal", "qminimalegl", "qvkkhrdisplay", "qvnc"),
    *("qgtk3", "qtvirtualkeyboardplugin", "qt-shell", "ivi-shell"),
    *("qpdf", "qtga", "qtiff", "qwbmp", "qwebp"),
}


def _used(plugin: Path) -> bool:
    return plugin.parent.name not in UNUSED_KINDS and plugin.stem.removeprefix("lib") not in UNUSED_PLUGINS


hiddenimports, binaries, datas = add_qt6_dependencies(__file__)
binaries = [(source, target) for source, target in binaries if _used(Path(source))]
