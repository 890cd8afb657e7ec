from django.db import models
from django.db.models.functions import Now

from tickflake.django import TickflakeField


class Customer(models.Model):
    name = models.CharField(max_length=20)


class Order(models.Model):
    id = TickflakeField(primary_key=True, gene_from="customer_id", prefix="ord")
    customer = models.ForeignKey(Customer, models.CASCADE)
    item = models.CharField(max_length=20, default="tea")


class Rush(Order):
    hours = models.IntegerField(default=1)


class Seat(models.Model):
    pk = models.CompositePrimaryKey("tenant", "id")
    tenant = models.IntegerField()
    id = TickflakeField()


class Tag(models.Model):
    name = models.CharField(max_length=20, unique=True)
    orders = models.ManyToManyField(Order)


class Invoice(models.Model):
    created = models.DateTimeField(db_default=Now())
    quantity = models.IntegerField(db_default=7)
    total = models.GeneratedField(
        expression=models.F("quantity") * 2, output_field=models.IntegerField(), db_persist=True
    )


class Receipt(models.Model):
    """The ID is not the primary key, and a computed column precedes the counter."""

    quantity = models.IntegerField(db_default=7)
    id = models.BigAutoField(primary_key=True)
    number = TickflakeField()


class Profile(models.Model):
    customer = models.OneToOneField(Customer, models.CASCADE, primary_key=True)
