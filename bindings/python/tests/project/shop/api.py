"""The same order, as each framework would send it."""

import json

import graphene
import graphene_django
import ninja
import strawberry
import strawberry_django
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template import Context, Template
from django.urls import path
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.gzip import gzip_page
from drf_spectacular.views import SpectacularJSONAPIView
from graphene_django.views import GraphQLView
from rest_framework import generics, serializers
from rest_framework.decorators import api_view
from rest_framework.response import Response
from strawberry.django.views import GraphQLView as StrawberryView

from shop.models import Order, Tag
from tickflake.django import quote_ids_exempt


def values() -> dict[str, int]:
    return Order.objects.values("id", "customer").get()


async def plain(_request: HttpRequest) -> JsonResponse:
    return JsonResponse(await Order.objects.values("id", "customer").aget())


@gzip_page
def compressed(_request: HttpRequest) -> JsonResponse:
    return JsonResponse(values(), json_dumps_params={"indent": 500})


def page(_request: HttpRequest) -> HttpResponse:
    template = Template('{{ order|json_script:"order" }}')
    return HttpResponse(template.render(Context({"order": values()})))


def render_inertia_page(_request: HttpRequest) -> HttpResponse:
    return HttpResponse(
        f'<script data-page="app" type="application/json">{json.dumps(values())}</script>'
    )


def echo_headers(request: HttpRequest) -> JsonResponse:
    return JsonResponse(values(), headers=request.GET.dict())


def encode_in_shift_jis(_request: HttpRequest) -> HttpResponse:
    text = json.dumps({"name": "表", **values()}, ensure_ascii=False)
    return HttpResponse(text, content_type="application/json; charset=shift_jis")


@method_decorator(quote_ids_exempt, name="get")
class ExemptView(View):
    def get(self, _request: HttpRequest) -> JsonResponse:
        return JsonResponse(values())


class Built(serializers.ModelSerializer):
    class Meta:
        model = Order
        fields = ["id", "customer"]


class Declared(Built):
    id = serializers.IntegerField()
    customer = serializers.PrimaryKeyRelatedField(read_only=True)


def rest_view(serializer: type) -> object:
    return generics.RetrieveAPIView.as_view(
        serializer_class=serializer, queryset=Order.objects.all()
    )


class NinjaOrder(ninja.ModelSchema):
    class Meta:
        model = Order
        fields = ["id", "customer"]


class NinjaTag(ninja.ModelSchema):
    class Meta:
        model = Tag
        fields = ["orders"]


api = ninja.NinjaAPI()


@api.get("order", response=NinjaOrder)
def ninja_order(request: HttpRequest) -> Order:
    return Order.objects.get()


@api.get("tag", response=NinjaTag)
def ninja_tag(request: HttpRequest) -> Tag:
    return Tag.objects.get()


class GrapheneOrder(graphene_django.DjangoObjectType):
    class Meta:
        model = Order
        fields = ["id"]


class GrapheneQuery(graphene.ObjectType):
    orders = graphene_django.DjangoListField(GrapheneOrder)


@strawberry_django.type(Order)
class StrawberryOrder:
    id: strawberry.auto


@strawberry.type
class StrawberryQuery:
    orders: list[StrawberryOrder] = strawberry_django.field()


GRAPHS = {
    "graphene": graphene.Schema(GrapheneQuery),
    "strawberry": strawberry.Schema(StrawberryQuery),
}

urlpatterns = [
    path("plain", plain),
    path("compressed", compressed),
    path("page", page),
    path("inertia", render_inertia_page),
    path("headers", echo_headers),
    path("shift_jis", encode_in_shift_jis),
    path("exempt/async", quote_ids_exempt(plain)),
    path("exempt/class", ExemptView.as_view()),
    path("exempt/rest", quote_ids_exempt(api_view()(lambda _: Response(values())))),
    path("values", api_view()(lambda _: Response(values()))),
    path("built/<pk>", rest_view(Built)),
    path("declared/<pk>", rest_view(Declared)),
    path("schema", SpectacularJSONAPIView.as_view()),
    path("ninja/", api.urls),
    path("graphene", GraphQLView.as_view(schema=GRAPHS["graphene"])),
    path("strawberry", StrawberryView.as_view(schema=GRAPHS["strawberry"])),
]
