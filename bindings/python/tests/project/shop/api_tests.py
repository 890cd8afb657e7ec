"""What a browser is sent. The database makes no difference, so these run on one."""

import gzip
import json

from django.conf import settings
from django.test import TestCase, override_settings
from rest_framework.serializers import ModelSerializer

from shop import api
from shop.models import Customer, Profile, Tag


@override_settings(ROOT_URLCONF="shop.api")
class Api(TestCase):
    def make(self, **key: int) -> dict[str, str]:
        Customer.objects.all().delete()
        order = Customer.objects.create(**key).order_set.create(**key)
        Tag.objects.get_or_create()[0].orders.add(order)
        return {"id": str(order.id), "customer": str(order.customer_id)}

    def test_any_response_has_strings(self) -> None:
        order = self.make()
        for path in "/plain", "/values":
            assert self.client.get(path).json() == order, path
        response = self.client.get("/compressed", headers={"Accept-Encoding": "gzip"})
        assert json.loads(gzip.decompress(response.content)) == order
        assert int(response["Content-Length"]) == len(response.content)
        self.assertContains(self.client.get("/page"), json.dumps(order))

    def test_an_inertia_page_has_strings(self) -> None:
        order = self.make()
        self.assertContains(self.client.get("/inertia"), json.dumps(order))

    def test_a_response_keeps_its_charset(self) -> None:
        expected = {"name": "表", **self.make()}
        assert json.loads(self.client.get("/shift_jis").content.decode("shift_jis")) == expected

    def test_a_header_that_depends_on_the_body_keeps_it_unchanged(self) -> None:
        order = self.make()
        assert self.client.get("/headers", {"Cache-Control": "private"}).json() == order
        for name, value in {
            "Content-Digest": "sha-256=:AAAA:",
            "Content-Range": "bytes 0-59/60",
            "Cache-Control": "no-transform",
            "Content-Disposition": "attachment",
        }.items():
            assert self.client.get("/headers", {name: value}).json() == api.values(), name

    def test_a_view_can_opt_out(self) -> None:
        order = self.make()
        for kind in "async", "class", "rest":
            assert self.client.get(f"/exempt/{kind}").json() == api.values(), kind
        assert self.client.get("/plain").json() == order

    def test_a_project_can_opt_out(self) -> None:
        order = self.make()
        with override_settings(TICKFLAKE=settings.TICKFLAKE | {"QUOTE_IDS": False}):
            assert self.client.get("/plain").json() == api.values()
            assert self.client.get(f"/built/{order['id']}").json() == order

    async def test_so_has_an_asynchronous_one(self) -> None:
        order = await (await Customer.objects.acreate()).order_set.acreate()
        assert (await self.async_client.get("/plain")).json()["id"] == str(order.id)

    def test_types_from_models_have_strings_for_old_keys_too(self) -> None:
        for key in {}, {"id": 7}:
            order = self.make(**key)
            for path in f"/built/{order['id']}", f"/declared/{order['id']}", "/ninja/order":
                assert self.client.get(path).json() == order, path
            assert self.client.get("/ninja/tag").json() == {"orders": [order["id"]]}
            for name in api.GRAPHS:
                answer = self.client.post(f"/{name}", {"query": "{orders{id}}"}, "application/json")
                assert answer.json() == {"data": {"orders": [{"id": order["id"]}]}}
            assert api.Built(data=order).is_valid()

    def test_other_relations_in_rest_framework(self) -> None:
        def dump(row: object, name: str) -> object:
            meta = type("Meta", (), {"model": type(row), "fields": [name]})
            return type("Serializer", (ModelSerializer,), {"Meta": meta})(row).data[name]

        self.make(id=7)
        customer = Customer.objects.get()
        profile = Profile.objects.create(customer=customer)
        assert {dump(profile, name) for name in ("pk", "customer", "customer_id")} == {"7"}
        assert dump(customer, "order_set") == dump(Tag.objects.get(), "orders") == ["7"]

    def test_schemas_say_so(self) -> None:
        def kinds(path: str, name: str) -> set[str]:
            fields = self.client.get(path).json()["components"]["schemas"][name]["properties"]
            each = (kind for field in fields.values() for kind in field.get("anyOf", [field]))
            return {kind.get("items", kind)["type"] for kind in each} - {"null"}

        assert kinds("/schema", "Built") == kinds("/schema", "Declared") == {"string"}
        for name in "NinjaOrder", "NinjaTag":
            assert kinds("/ninja/openapi.json", name) == {"string"}
        for schema in api.GRAPHS.values():
            assert "id: ID!" in str(schema)
