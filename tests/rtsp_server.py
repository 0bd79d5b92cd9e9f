"""GStreamer's RTSP server on a loopback port, for the system's Python: PORT PIPELINE."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
encoder = "videoconvert ! openh264enc gop-size=15 ! rtph264pay name=pay0 config-interval=1"
factory.set_launch(f"( {sys.argv[2]} ! {encoder} )")
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
server.get_mount_points().add_factory("/door", factory)
server.attach(None)
print("ready", flush=True)
GLib.MainLoop().run()
