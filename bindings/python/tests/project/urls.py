from django.contrib import admin
from django.urls import path
from shop.models import Customer, Order


class Orders(admin.TabularInline):
    model = Order


admin.site.register(Customer, inlines=[Orders])
admin.site.register(Order)
urlpatterns = [path("admin/", admin.site.urls)]
