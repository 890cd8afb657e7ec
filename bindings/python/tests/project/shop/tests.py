"""`manage.py test` runs these, on each database."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from unittest import mock

import pytest
from django.contrib.auth.models import User
from django.db import IntegrityError, connection, transaction
from django.db.models import Value
from django.forms import model_to_dict
from django.test import SimpleTestCase, TestCase, TransactionTestCase

import tickflake
from shop.models import Customer, Invoice, Order, Receipt, Rush, Seat, Tag
from tickflake.django import JSONEncoder


def gene(id: int) -> int | None:
    return tickflake.decode(id).gene


@contextmanager
def override_features(**features: bool) -> Iterator[None]:
    with (
        mock.patch.multiple(type(connection.features), **features),
        mock.patch.dict(vars(connection.features), features),
    ):
        yield


def disable_returning() -> AbstractContextManager[None]:
    """As on MySQL's own server, unlike MariaDB."""
    return override_features(
        can_return_columns_from_insert=False, can_return_rows_from_bulk_insert=False
    )


class Rows(TestCase):
    def setUp(self) -> None:
        self.ada = Customer.objects.create(name="Ada")
        self.order = self.ada.order_set.create()

    def test_a_row_gets_its_id_when_it_is_saved_and_keeps_it(self) -> None:
        order = Order(customer=self.ada)
        order.full_clean()
        assert order.id is None
        with self.assertNumQueries(1):
            order.save()
        id = order.id
        order.save()
        assert order.id == id > self.order.id
        assert gene(id) == gene(self.ada.id)
        assert Customer.objects.create(id=5).id == 5

    def test_bulk_create(self) -> None:
        customers = [Customer() for _ in range(200)]
        orders = [Order(customer=customer) for customer in customers]
        Customer.objects.bulk_create(customers)
        Order.objects.bulk_create(orders)
        assert len({gene(customer.id) for customer in customers}) > 50
        stored = dict(Order.objects.values_list("id", "customer_id"))
        assert all(stored[order.id] == order.customer.id for order in orders)
        assert all(gene(id) == gene(customer) for id, customer in stored.items())

    def test_a_missing_key_and_a_float_are_refused(self) -> None:
        with (
            self.assertRaisesMessage(tickflake.Error, "gene_from='customer_id', which is None"),
            transaction.atomic(),
        ):
            Order.objects.bulk_create([Order()])
        with self.assertRaisesMessage(TypeError, "not float"):
            Order.objects.filter(id=float(self.order.id)).exists()

    def test_a_public_id_finds_its_row(self) -> None:
        assert self.order.public_id.startswith("ord_")
        assert Order.objects.get(id__public=self.order.public_id) == self.order
        assert not Order.objects.filter(id__public=str(self.order.id)).exists()

    def test_an_upsert_leaves_no_wrong_key(self) -> None:
        old, can = Tag.objects.create(name="old"), connection.features
        target = ["name"] if can.supports_update_conflicts_with_target else None
        tags = [Tag(name="old"), Tag(name="new")]
        Tag.objects.bulk_create(
            tags, update_conflicts=True, update_fields=["name"], unique_fields=target
        )
        stored = [old.id, Tag.objects.get(name="new").id]
        assert [tag.id for tag in tags] == (
            stored if can.can_return_rows_from_bulk_insert else [None, None]
        )
        [ignored] = Tag.objects.bulk_create([Tag(name="old")], ignore_conflicts=True)
        with pytest.raises(IntegrityError), transaction.atomic():
            (refused := Tag(name="old")).save()
        assert ignored.id is refused.id is None

    def test_an_existing_key_updates_its_row(self) -> None:
        Order(id=self.order.id, customer=self.ada, item="ink").save()
        Rush(order_ptr=self.order, customer=self.ada, item="pen").save()
        assert Order.objects.get().rush.item == "pen"
        assert Rush.objects.create(customer=self.ada).pk > self.order.id

    def test_keys_are_integers_inside(self) -> None:
        keys = {"id": self.order.id, "customer": self.ada.id}
        assert model_to_dict(self.order, keys) == keys
        seat = Seat.objects.create(tenant=1)
        assert Seat.objects.get() == seat
        assert seat.id > 2**53
        texts = {name: str(key) for name, key in keys.items()}
        assert json.loads(json.dumps(keys, cls=JSONEncoder)) == texts

    def test_a_database_that_cannot_return_rows(self) -> None:
        with disable_returning():
            tags = [Tag.objects.create(name="a"), *Tag.objects.bulk_create([Tag(name="b")])]
            assert Customer.objects.create(id="5").id == 5
        assert list(Tag.objects.order_by("name")) == tags
        assert [(tag._state.adding, tag._state.db) for tag in tags] == [(False, "default")] * 2

    def test_computed_values_load_on_access_without_returning(self) -> None:
        with disable_returning():
            invoices = [
                Invoice.objects.create(),
                Invoice.objects.create(quantity=Value(3) + 4),
                *Invoice.objects.bulk_create([Invoice(), Invoice(quantity=7)]),
            ]
        Invoice.objects.update(created="2020-01-02T12:00Z")
        for invoice in invoices:
            invoice.save()
            assert (invoice.created.year, invoice.quantity, invoice.total) == (2020, 7, 14)
        assert Invoice.objects.filter(created__year=2020).count() == len(invoices)

    def test_a_counter_and_an_id_column_are_both_set(self) -> None:
        # PostgreSQL has no LAST_INSERT_ID(), so its counters need RETURNING.
        with nullcontext() if connection.vendor == "postgresql" else disable_returning():
            receipt = Receipt.objects.create()
        assert Receipt.objects.values_list().get() == (receipt.quantity, receipt.id, receipt.number)

    def test_a_failed_batch_resets_the_ids_of_earlier_batches(self) -> None:
        tags = [Tag(name=name) for name in "abca"]
        with pytest.raises(IntegrityError), transaction.atomic():
            Tag.objects.bulk_create(tags, batch_size=2)
        assert [tag.id for tag in tags] == [None] * 4

    def test_a_copy_with_a_deferred_field_gets_djangos_error(self) -> None:
        customer = Customer.objects.defer("name").get()
        customer.id = None
        with pytest.raises(AttributeError, match="deferred field 'name' from an unsaved model"):
            Customer.objects.bulk_create([customer])

    def test_a_repeated_object_inserts_several_rows(self) -> None:
        customer = Customer(name="Bo")
        Customer.objects.bulk_create([customer] * 5, batch_size=2)
        ids = Customer.objects.filter(name="Bo").values_list("id", flat=True)
        assert len(ids) == 5
        assert customer.id in ids

    def test_the_admin(self) -> None:
        self.client.force_login(User.objects.create_superuser("admin"))
        inline = {
            "order_set-TOTAL_FORMS": 1,
            "order_set-INITIAL_FORMS": 0,
            "order_set-0-item": "ink",
        }
        added = self.client.post("/admin/shop/customer/add/", {"name": "Bo", **inline})
        assert added.status_code == 302
        order = Order.objects.get(customer__name="Bo")

        self.assertContains(self.client.get("/admin/shop/order/"), order.id)
        page = f"/admin/shop/order/{order.id}/change/"
        self.assertContains(self.client.get(page), f'value="{order.customer_id}" selected')
        page = f"/admin/shop/customer/{order.customer_id}/change/"
        inline |= {
            "order_set-INITIAL_FORMS": 1,
            "order_set-0-id": order.id,
            "order_set-0-item": "pen",
        }
        assert self.client.post(page, {"name": "Bo", **inline}).status_code == 302
        assert Order.objects.get(customer__name="Bo", item="pen") == order


class AcrossFlushes(TransactionTestCase):
    def test_the_pool_is_in_the_test_database(self) -> None:
        Customer.objects.create()
        if connection.vendor != "sqlite":
            schema = "tickflake." if connection.vendor == "postgresql" else ""
            with connection.cursor() as cursor:
                cursor.execute(f"SELECT count(*) FROM {schema}tickflake_pools")
                assert cursor.fetchone()[0] > 0

    test_once_more = test_the_pool_is_in_the_test_database


class WithoutDatabase(SimpleTestCase):
    def test_an_id(self) -> None:
        assert gene(tickflake.next_id(7)) == 7
