"""Django's admin for one model. Usage: django_site.py PORT ORACLE_PORT DATABASE."""

import sys

import django
from django.conf import settings
from oracle_client import PLANS, post_json

PORT, ORACLE_PORT, DATABASE = sys.argv[1:]
BASE_TEMPLATE = f"""{{% extends "admin/base.html" %}}{{% block title %}}Subject{{% endblock %}}
{{% block footer %}}<script>sessionStorage.oracle = {ORACLE_PORT}</script>
<script type="module" src="http://127.0.0.1:{ORACLE_PORT}/django_admin.js"></script>{{% endblock %}}"""
APPLICATIONS = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
TEMPLATE_OPTIONS = {
    "loaders": [
        ("django.template.loaders.locmem.Loader", {"admin/base_site.html": BASE_TEMPLATE}),
        "django.template.loaders.app_directories.Loader",
    ],
    "context_processors": [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ],
}


def log_in_automatically(get_response):
    def handle_request(request):
        request.user = administrator
        return get_response(request)

    return handle_request


settings.configure(
    DEBUG=True,
    SECRET_KEY="only for tests",
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    INSTALLED_APPS=[f"django.contrib.{name}" for name in APPLICATIONS],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATABASE}},
    TEMPLATES=[
        {"BACKEND": "django.template.backends.django.DjangoTemplates", "OPTIONS": TEMPLATE_OPTIONS}
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        f"{__name__}.log_in_automatically",
    ],
)
django.setup()

from django.contrib import admin  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.urls import path  # noqa: E402


class Order(models.Model):
    customer = models.CharField(max_length=40, blank=True)
    note = models.CharField(max_length=40, blank=True)
    plan = models.CharField(
        max_length=20, choices=[(plan, plan) for plan in PLANS], default="Basic"
    )
    gift = models.BooleanField()
    rush = models.BooleanField()

    class Meta:
        app_label = "auth"  # an installed application, so that this file needs none of its own


@admin.register(Order)
class OrderAdmin(admin.ModelAdmin):
    def save_model(self, request, order, form, change):
        super().save_model(request, order, form, change)
        values = Order.objects.values("customer", "note", "plan", "gift", "rush").get(pk=order.pk)
        action = "save" if "_save" in request.POST else "save and stay"
        post_json(ORACLE_PORT, "/event", {"action": action, "values": values})

    def message_user(self, request, message, *arguments, **options):
        super().message_user(request, "Finished", *arguments, **options)


call_command("migrate", verbosity=0)
with connection.schema_editor() as editor:
    editor.create_model(Order)
administrator = User.objects.create_superuser("admin")
urlpatterns = [path("admin/", admin.site.urls)]
call_command("runserver", f"127.0.0.1:{PORT}", "--noreload", "--skip-checks")
