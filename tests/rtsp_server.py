"""GStreamer's RTSP server on a loopback port, for the system's Python.

rtsp_server.py PORT PIPELINE [--login USER PASSWORD] [--tls CERTIFICATE KEY]
"""

import argparse

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import Gio, GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

parser = argparse.ArgumentParser()
parser.add_argument("port")
parser.add_argument("pipeline", help="ends in a payloader")
parser.add_argument("--login", nargs=2)
parser.add_argument("--tls", nargs=2)
options = parser.parse_args()

Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(f"( {options.pipeline} name=pay0 )")
permissions = GstRtspServer.RTSPPermissions()
for permission in ("media.factory.access", "media.factory.construct"):
    permissions.add_permission_for_role("viewer", permission, True)
factory.set_permissions(permissions)

viewer = GstRtspServer.RTSPToken()
viewer.set_string("media.factory.role", "viewer")
auth = GstRtspServer.RTSPAuth()
if options.login:
    auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
    auth.add_digest(*options.login, viewer)
else:
    auth.set_default_token(viewer)
if options.tls:
    auth.set_tls_certificate(Gio.TlsCertificate.new_from_files(*options.tls))

server = GstRtspServer.RTSPServer(address="127.0.0.1", service=options.port)
server.set_auth(auth)
server.get_mount_points().add_factory("/door", factory)
server.attach(None)
print("ready", flush=True)
GLib.MainLoop().run()
